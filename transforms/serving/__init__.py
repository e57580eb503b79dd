"""The parts of the serving graph. All but `wire_format` import TensorFlow, which workers do not have."""

"""TensorFlow operations for the serving graph. Only the process that exports the graph imports them."""

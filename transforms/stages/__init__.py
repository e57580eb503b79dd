"""The DoFns and PTransforms. They are thin, and the work is done by plain functions in the other folders."""

"""The tf.Transform output, which turns raw strings into the ids of the shards."""

"""Writing shards, in each output format."""

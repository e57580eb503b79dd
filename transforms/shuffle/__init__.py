"""Putting examples in their final order, in shards and in packed records."""

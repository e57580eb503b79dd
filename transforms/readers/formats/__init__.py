"""The input formats, one in each file."""

"""Taking rows out of a stored dataset, without its input."""

"""Finding rows in the files of a stored dataset, and writing those files again without them."""

"""Finding the input files, and what has changed since the last run."""

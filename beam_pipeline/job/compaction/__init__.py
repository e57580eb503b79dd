"""Rewriting the files of many runs as one run, without the input."""

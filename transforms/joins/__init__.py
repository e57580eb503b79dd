"""Passes that compare rows across the whole corpus before the rows are read for good."""

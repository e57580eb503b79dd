"""The values of a parsed row as columns: cells, conversations, and whole rows."""

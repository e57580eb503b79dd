"""Statistics and likely mistakes. Nothing here changes a row."""

"""Encoding a row of many megabytes in parts, with the ids that the library gives the whole row."""

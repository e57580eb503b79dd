"""Normalizing text, dropping duplicates, carving splits, and the rules that drop single rows."""

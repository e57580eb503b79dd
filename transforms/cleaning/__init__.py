"""Cleaning: a concern a file. Each dropped row gets a reason of its own."""

"""The types and small operations that every other folder uses."""

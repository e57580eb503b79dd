"""The functions that a Python program calls, and their results. The commands are thin coats on them."""

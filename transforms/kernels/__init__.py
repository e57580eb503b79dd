"""Compiled loops over bytes and ids. They release the GIL, so threads run them side by side."""

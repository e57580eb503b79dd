"""Input formats. Each is read in two passes: one that counts rows, and one that loads any stretch of them."""

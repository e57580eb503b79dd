"""Reading input in two passes: one counts the rows, and the other loads any range of them."""

"""The checks of `--clean`. Each takes columns of text, and says for each row whether it has one kind of noise."""

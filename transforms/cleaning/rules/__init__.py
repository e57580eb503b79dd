"""The rules that judge one row at a time, one in each file."""

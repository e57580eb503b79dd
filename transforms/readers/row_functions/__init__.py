"""What changes the rows of any format as they are read. Each file has one `RowFunction`, or a source like it."""

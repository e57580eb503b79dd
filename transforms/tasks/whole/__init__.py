"""Tasks that store each row whole, for the output formats that hold no records of a set length."""

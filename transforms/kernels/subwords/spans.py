"""What the kernels know about a span besides its text.

A span runs from one cut of a row to the next, and is as a rule one word with the space or the mark before it. Each
tokenizer has a table that says where its rows are cut.
"""

SPACE = 0x20
METASPACE = 0x2581  # SentencePiece writes this character, "▁", for a space.

# The table of cuts has these flags for each two bytes in a row.
CUT_BEFORE, CUT_BETWEEN = 1, 2

# These flags describe a span's position. Both follow from its key in the cache.
STARTS_ROW = 1
MAY_END_AT_CUT = 2  # Its last byte is above 0x20. Of a row that is cut at spaces, only the last span can lack this.

# A span's limit says in which rows its ids are certain: those that have fewer ids than the limit. Any other row is
# encoded by the library.
DECLINED = 0
NO_LIMIT = (1 << 23) - 1

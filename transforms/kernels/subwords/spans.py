"""What the kernels know about a span besides its text.

A span runs from one cut of a row to the next. A row is cut before each space that follows a byte above 0x20, so a
span is as a rule one word with the space before it.
"""

SPACE = 0x20
METASPACE = 0x2581  # SentencePiece writes this character, "▁", for a space.

# These flags describe a span's position. Both follow from its key in the cache.
STARTS_ROW = 1
MAY_END_AT_CUT = 2  # Its last byte is above 0x20. A span without this flag is the last of its row.

# A span's limit says in which rows its ids are certain: those that have fewer ids than the limit. Any other row is
# encoded by the library.
DECLINED = 0
NO_LIMIT = (1 << 23) - 1

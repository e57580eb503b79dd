"""Input formats. Each is read in two passes: one that counts rows, and one that loads any stretch of them."""

# What opens each, given a file and its `Fields`. It is imported when it is asked for.
FORMATS = {
    "text": "aligned:one_column",
    "document": "documents:Document",
    "tsv": "tsv:Tsv",
    "quoted_tsv": "tsv:QuotedTsv",
    "csv": "csv:Csv",
    "jsonl": "jsonl:JsonLines",
    "json": "json:Json",
    "tmx": "tmx:Tmx",
    "parquet": "parquet:Parquet",
    "arrow": "arrow:Arrow",
    "npy": "npy:Npy",
}

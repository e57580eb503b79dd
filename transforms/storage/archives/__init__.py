"""Members of zip and tar archives as files, named by paths such as `raw/corpus.zip/train.en`."""

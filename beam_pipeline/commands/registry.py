"""The table of commands, with what --help says of each."""

COMMANDS = {
    "build": "Build a dataset. This is the default.",
    "plan": "Check the flags and the input, and estimate lengths and sizes from a sample.",
    "inspect": "Show a dataset's counts and some of its records as text.",
    "compact": "Rewrite the files of many runs as one shuffled run, without the input.",
    "trace": "Say where a record came from, or what became of a row.",
    "remove": "Take an input's rows, listed rows or the rows that hold a text out of a dataset.",
    "versions": "List a dataset's versions.",
    "rollback": "Make an earlier version the current one.",
    "blend": "Print the shards and their weights for Megatron-LM.",
    "vectors": "Align pretrained word vectors with a vocabulary.",
    "verify": "Check every file of a dataset against its manifest.",
}

"""A command a file. Each has `run(flags)`, which returns the exit status."""

COMMANDS = {
    "build": "build a dataset (the default)",
    "vectors": "align pretrained word vectors with a vocabulary",
    "verify": "check every file of a dataset against its manifest",
}

"""The table of commands, with what --help says of each."""

COMMANDS = {
    "build": "build a dataset (the default)",
    "plan": "check flags and input, and estimate lengths and sizes from a sample",
    "inspect": "show a dataset's counts and decoded records",
    "vectors": "align pretrained word vectors with a vocabulary",
    "verify": "check every file of a dataset against its manifest",
}

"""Reading files of pretrained word vectors. Only the lines of the words that a vocabulary holds are parsed."""

"""Pretrained word vectors, of which only the rows that a vocabulary needs are parsed."""

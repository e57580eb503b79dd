"""Aligning pretrained word vectors with a vocabulary."""

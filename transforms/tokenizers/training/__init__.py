"""Learning vocabularies. The results depend on the text and the seed alone."""

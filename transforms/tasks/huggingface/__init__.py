"""The tasks in the layout that the models of transformers take: unpadded and unshifted."""

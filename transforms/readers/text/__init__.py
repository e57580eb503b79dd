"""Files as lines of text: their compression, their encoding, and the index by which any range of them is read."""

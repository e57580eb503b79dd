"""The input formats, and the bases that several of them share."""

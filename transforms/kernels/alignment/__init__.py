"""The loops of the model that finds misaligned pairs.

A stored model must give the same scores on any machine. So these add floats in a fixed order, and use only the
operations that IEEE 754 rounds exactly: no `log` or `exp` of the C library, and no BLAS.
"""

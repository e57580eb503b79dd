"""Reading a dataset for training. Nothing here imports Beam, and each framework is imported only when it is used."""

"""How sequences of ids are named, shifted and padded for a trainer. There is a file for each kind of model."""

"""Changing a dataset so that readers see the old one or the new one, whatever happens."""

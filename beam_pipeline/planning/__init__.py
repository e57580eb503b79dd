"""Estimating what a build would make, from a sample of its input."""

"""A build that runs wholly inside the pipeline of a user, with no launcher to wait for it."""

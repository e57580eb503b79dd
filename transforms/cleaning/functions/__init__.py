"""The user's own functions, for --filter and --rewrite: loading, hashing, shipping and calling them."""

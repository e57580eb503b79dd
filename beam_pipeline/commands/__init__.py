"""The commands, one in each file. Each has `run(arguments)`, which returns the exit status."""

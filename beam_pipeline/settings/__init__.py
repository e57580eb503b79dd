"""The settings of each command, from flags and config files."""

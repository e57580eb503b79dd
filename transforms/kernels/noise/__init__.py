"""The loops that find the noise of a web crawl, for `--clean`."""

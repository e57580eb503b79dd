"""One build: from the settings to the graph, and from its result to a published dataset."""

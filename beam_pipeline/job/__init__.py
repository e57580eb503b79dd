"""One build. Read build.py, run.py and graph.py first: the other files make one part each for them."""

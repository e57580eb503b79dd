"""One build. Read build.py, run.py and graph.py first. in_pipeline.py takes the same steps for `WriteDataset`."""

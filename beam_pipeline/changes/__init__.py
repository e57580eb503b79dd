"""What has changed since the dataset in the output folder was written, and so what is left to do."""

"""The records of `--task=bert --pretraining`, which are made from documents of many lines."""

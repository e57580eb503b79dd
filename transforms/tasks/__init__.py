"""The tasks, one in each file. A task says what it reads, how ids become records, and how records become batches."""

"""What users read about a dataset: the summary, the warnings, `inspect` and report.html."""

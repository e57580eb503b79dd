"""Running a pipeline on the runner that the user chose."""

"""Running a study in blocks, on one or more processes."""

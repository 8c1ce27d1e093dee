"""Writing to the disk without losing anything: output files, output folders and scratch data."""

"""What the tasks share that write their results into spaCy's documents. This is no task."""

"""File formats: from bytes to records, with no torch, no `datasets` and no task."""

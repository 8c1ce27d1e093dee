"""Finding entities and their relations without torch."""

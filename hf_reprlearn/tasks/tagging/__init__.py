"""Tagging: one tag for each word, as in named entities, chunks and parts of speech."""

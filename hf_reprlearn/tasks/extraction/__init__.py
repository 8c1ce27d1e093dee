"""Extraction: entities that may nest or overlap, and the relations between them."""

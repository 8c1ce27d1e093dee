"""Corpora whose labels are more than a tag for each word: propositions, and clusters of mentions."""

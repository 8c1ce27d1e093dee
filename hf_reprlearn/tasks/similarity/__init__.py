"""Sentence embeddings, trained on pairs of texts and scored by their cosines."""

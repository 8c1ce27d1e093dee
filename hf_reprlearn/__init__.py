"""Representation learning for NLP, as an extension of Hugging Face transformers."""

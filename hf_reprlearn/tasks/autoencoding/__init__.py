"""Autoencoders and VAEs."""

"""Looking into representations: comparing models, probing their layers, and plots."""

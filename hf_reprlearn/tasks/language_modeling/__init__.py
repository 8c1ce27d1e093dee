"""Pretraining on unlabelled text by predicting its words."""

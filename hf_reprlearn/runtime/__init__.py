"""Prediction without torch or transformers: the code that the pipelines share with an export's `predict.py`."""

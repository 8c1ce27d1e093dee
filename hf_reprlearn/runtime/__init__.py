"""Prediction without torch: what the pipelines share with an exported model, and running one."""

"""One module for each task, where data, models and metrics meet."""

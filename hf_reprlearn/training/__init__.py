"""Recipes, and training them with `Trainer`. Nothing here knows any particular task."""

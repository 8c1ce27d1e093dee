"""Recipes: their keys, their files and their checks."""

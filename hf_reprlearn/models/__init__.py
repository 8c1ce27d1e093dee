"""One folder for each architecture. Importing a folder registers it with the Auto classes."""

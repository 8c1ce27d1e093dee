"""The tasks whose examples are images: learning without labels, and telling their classes."""

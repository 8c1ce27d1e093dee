"""What all models share: the base classes, the embedder, and one mixin for each head."""

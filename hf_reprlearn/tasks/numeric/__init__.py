"""Examples that are vectors of numbers."""

"""What a column of labels means, and how its labels meet a model's classes."""

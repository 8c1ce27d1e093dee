"""What a run writes: checkpoints, the model, its record and its upload."""

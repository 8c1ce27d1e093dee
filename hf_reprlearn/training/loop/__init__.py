"""The `Trainer` of recipes, with its batches, schedules and callbacks."""

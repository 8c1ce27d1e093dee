"""The model and the tokenizer that a run starts with."""

"""What a model needs on the Hub."""

"""What a saved model needs in order to be shared safely."""

"""Context windows, and the CPU kernels that train word vectors. Their reference is each model's `forward`."""

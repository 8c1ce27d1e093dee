"""Writing a model as ONNX, with all that it needs to run without torch."""

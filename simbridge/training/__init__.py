"""Model training, ONNX export and evaluation."""

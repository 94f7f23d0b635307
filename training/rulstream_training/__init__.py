"""Training, calibration, evaluation and ONNX export. Needs the `train` extra."""

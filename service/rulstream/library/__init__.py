"""Training, prediction and evaluation with no service. Notebooks and the commands share it."""

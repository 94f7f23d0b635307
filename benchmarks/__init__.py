"""Measurements of rulstream. `python -m benchmarks` runs those of speed and memory."""

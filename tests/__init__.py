import os

# Tests run side by side, and spinning threads would starve each other.
os.environ["OMP_NUM_THREADS"] = "1"

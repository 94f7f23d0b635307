"""The experiments behind the AE-GRU paper's tables."""

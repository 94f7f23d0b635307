"""What every section measures with: processes, traffic, load, checks and tables."""

"""Maintenance logs: which of their entries are repairs, and so end a life."""

"""Applying a layout: from the cells of its columns to ids, times and values."""

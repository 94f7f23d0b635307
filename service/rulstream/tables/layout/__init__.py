"""Proposing which column serves which purpose. What is in doubt is asked."""

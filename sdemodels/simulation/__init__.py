"""Paths of a model, and the one runner of repeated work."""

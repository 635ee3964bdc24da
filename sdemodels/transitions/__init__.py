"""Strategies for the transition density, one a file."""

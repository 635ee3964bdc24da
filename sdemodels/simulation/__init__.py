"""Schemes, paths, and the runner of replicates."""

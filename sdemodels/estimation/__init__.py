"""Starts, the optimiser and covariances. Arrays in, arrays out."""

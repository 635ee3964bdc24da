"""Inference by simulation: bootstraps and Monte Carlo studies."""

"""Bootstraps, intervals, tests, comparisons and batches of fits."""

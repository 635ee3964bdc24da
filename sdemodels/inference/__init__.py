"""Bootstraps, intervals, forecasts, tests, comparisons and batches of fits."""

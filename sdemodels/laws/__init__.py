"""Probability laws, one a file. Densities, filters, paths and forecasts all share them."""

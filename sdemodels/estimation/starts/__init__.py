"""Automatic start values, from the Euler likelihood.

Given the other parameters, those that enter the drift linearly follow by weighted least squares,
and a volatility from the residuals. The others are searched on grids.
"""

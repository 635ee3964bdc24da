"""From a likelihood to a fit: starts, restarts, checks and covariances."""

"""Ways to step a path from one row to the next, one a file."""

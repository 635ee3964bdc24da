"""A compiled climb to the nearest maximum of any kernel's sum. It knows nothing of equations."""

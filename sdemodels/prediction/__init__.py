"""What a fit says of the data: one step ahead, beyond the sample, and of the states behind it."""

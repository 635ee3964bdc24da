"""Filters, which give the likelihood and the states where the data do not show every state."""

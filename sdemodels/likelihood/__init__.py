"""A model joined to its data and to a strategy: the likelihood at given parameters."""

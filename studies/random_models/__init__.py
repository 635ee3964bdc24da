"""Models that are drawn at random, and held to the properties that any right answer has."""

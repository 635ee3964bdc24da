"""Formulas for the moments of a transition, which strategies, filters and schemes share."""

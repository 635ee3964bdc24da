"""Prices of bonds and futures, derived from an affine equation."""

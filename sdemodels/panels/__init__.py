"""Kalman's filter on matrices, for an affine equation with many columns or many states.

The filters of ``filters`` are formulas, whose code grows with the model. This one is a set of
routines, which take a row's entries one at a time. Its time is linear in rows and in columns, any
entry may be missing, and any noise may be zero.

``formulas`` derives a model's few coefficients, ``layout`` lists a sample's distinct steps and
maturities, and ``tables`` joins them for one parameter vector. ``forward`` then filters, with the
steps of ``entries``, and ``backward`` gives the score. ``kernel`` offers these to the optimiser.
"""

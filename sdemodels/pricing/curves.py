"""Yields and futures prices at given states."""


def quoted(spec, params, states, maturities, times=None):
    raise NotImplementedError

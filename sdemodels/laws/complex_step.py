"""Numbers that carry a derivative in their imaginary part.

The imaginary part is so small that its square vanishes, so plain arithmetic carries it exactly.
The functions here do the same far faster than NumPy's complex ones, and take real arrays too.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

#: The imaginary part that stands for a derivative of one.
STEP = 1e-60


def carrying(value: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    """Join values with their imaginary parts, to whose shape they must broadcast."""
    joined = np.empty(np.shape(imaginary), complex)
    joined.real, joined.imag = value, imaginary
    return joined


def lifted(function: Callable, slope: Callable) -> Callable:
    """Extend a real function, given its ``slope`` in terms of its argument and its value."""

    def extended(z: np.ndarray) -> np.ndarray:
        if not np.iscomplexobj(z):
            return function(z)
        x = np.array(z.real)
        value = function(x)
        return carrying(value, z.imag * slope(x, value))

    return extended


exp = lifted(np.exp, lambda _, value: value)
log = lifted(np.log, lambda x, _: 1 / x)
log1p = lifted(np.log1p, lambda x, _: 1 / (1 + x))
sqrt = lifted(np.sqrt, lambda _, value: 0.5 / value)
loggamma = lifted(special.gammaln, lambda x, _: special.digamma(x))


def split(z: np.ndarray) -> np.ndarray:
    """Turn a first axis of directions into the value and then each derivative."""
    if not np.iscomplexobj(z):
        return np.ascontiguousarray(z)
    lanes = np.empty((1 + len(z), *z.shape[1:]))
    lanes[0] = z[0].real
    np.multiply(z.imag, 1 / STEP, out=lanes[1:])
    return lanes


def join(lanes: np.ndarray) -> np.ndarray:
    """Undo ``split``."""
    return lanes if len(lanes) == 1 else carrying(lanes[0], lanes[1:] * STEP)

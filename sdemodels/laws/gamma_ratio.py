"""The ratio of two gamma functions whose arguments may be huge and near each other."""

import numpy as np

from sdemodels.kernels import sym
from sdemodels.laws.arithmetic import Quantity, arithmetic

#: From here on, Stirling's series is more precise than the difference of two logarithms.
LARGE = 1e3


def log_gamma_ratio(a: Quantity, b: Quantity) -> Quantity:
    """Give log(Gamma(a + b) / Gamma(a) / a^b), which tends to zero as a grows."""
    ops = arithmetic(a, b)
    plain = ops.loggamma(a + b) - ops.loggamma(a) - b * ops.log(a)
    if ops is sym or not np.any(is_large := np.real(a) > LARGE):
        return plain
    series = (a + b - 0.5) * ops.log1p(b / a) - b - b / (12 * a * (a + b))
    return np.where(is_large, series, plain)

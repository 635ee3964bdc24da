"""statsmodels' tests of a series, for each column and at a cost that suits long samples.

``acorr_ljungbox`` computes every autocorrelation, in quadratic time. ``adfuller`` fits and keeps a
regression for each lag, which for a million rows takes tens of gigabytes.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from sdemodels.likelihood.dataset import Dataset
from sdemodels.options import read_count

#: Rows that are added to the factorisation at a time.
CHUNK = 4096


def for_each_column(test: Callable, residuals: np.ndarray) -> np.ndarray:
    """Apply a test to the residuals that each column has. They have shape (columns, rows)."""
    return np.array([test(column[~np.isnan(column)]) for column in residuals])


def read_lags(lags: int | Sequence[int] | None, nobs: int) -> np.ndarray:
    """Give the lags to test: those that are listed, or all up to a number."""
    lags = max(min(10, nobs // 5), 1) if lags is None else lags
    listed = np.asarray(lags).tolist() if np.ndim(lags) else range(1, read_count("lags", lags) + 1)
    return np.array([read_count("lags", lag) for lag in listed])


def portmanteau(z: np.ndarray, lags: np.ndarray, ljung: bool, fitted: int) -> np.ndarray:
    """Give Ljung and Box's statistics, or Box and Pierce's, and then their p-values."""
    from statsmodels.tsa.stattools import acovf

    if (most := int(lags.max())) >= (n := len(z)):
        raise ValueError(f"lags goes up to {most}, and there are {n} residuals. Give fewer lags.")
    covariances = acovf(z, nlag=most)
    weights = (n + 2) / (n - np.arange(1, most + 1)) if ljung else 1
    statistics = n * np.cumsum(weights * (covariances[1:] / covariances[0]) ** 2)[lags - 1]
    return np.array([statistics, stats.chi2.sf(statistics, lags - fitted)])


def unbroken_series(data: Dataset, column: int) -> np.ndarray:
    """Give a column on the equation's own scale, if it is one series without holes."""
    sample = data.sample
    if sample.has_groups:
        raise ValueError("The unit-root test needs one complete series. Fit one group alone.")
    if sample.openings:
        raise ValueError(
            "The unit-root test needs one complete series, and the moves across a market's close "
            "are no part of this one. Fit one row a day, or give dt= to count them as bars."
        )
    series = data.spec.from_levels(sample.values)[column]
    first, last = np.flatnonzero(~np.isnan(series))[[0, -1]]
    if np.isnan(series := series[first : last + 1]).any():
        raise ValueError("The unit-root test needs one complete series. Fit that series alone.")
    return series


def dickey_fuller(x: np.ndarray, maxlag: int | None, given: Mapping[str, object]) -> tuple:
    """Run ``adfuller`` with the ``given`` options, and search the lags by one QR factorisation."""
    from statsmodels.tsa.stattools import adfuller

    options = dict(given)
    regression, autolag = str(options.pop("regression", "c")), options.pop("autolag", "AIC")
    criterion = str(autolag).lower()
    most = math.ceil(12 * (len(x) / 100) ** 0.25) if maxlag is None else maxlag
    if options or criterion not in ("aic", "bic") or most not in range(len(x) // 4):
        return adfuller(x, maxlag, regression, autolag, **{"result_object": True} | options)

    most, terms = int(most), len(regression.strip("n"))
    changes, levels = sliding_window_view(np.diff(x), most + 1), x[most:-1]
    n, triangle = len(levels), np.empty((0, terms + most + 2))
    for first in range(0, n, CHUNK):
        rows = np.arange(first, min(first + CHUNK, n))
        trend = np.vander(rows / n, terms)
        past, now = changes[rows, :-1], changes[rows, -1]
        block = np.column_stack([trend, levels[rows], past[:, ::-1], now])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))

    # Leaving out the last regressors adds their entries in the response's column to the residual.
    squares = np.cumsum(triangle[::-1, -1] ** 2)[::-1][terms + 1 :]
    penalties = (terms + 1 + np.arange(most + 1)) * (2 if criterion == "aic" else math.log(n))
    values = n * (np.log(2 * np.pi * squares / n) + 1) + penalties
    found = adfuller(x, int(values.argmin()), regression, None, result_object=True)
    return dataclasses.replace(found, icbest=float(values.min()))

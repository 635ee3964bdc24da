"""The states at empty rows, against the conditional law of a dense normal vector."""

import pickle

import numpy as np
import pandas as pd
import pytest

from sdemodels import CIR, Vasicek

HOLES = [0, 7, 20, 21, 22, 23, 58, 59]


def with_holes(index=None):
    path = Vasicek(dt=1 / 12).simulate([3.0, 5.0, 2.0], 60, rng=2)
    path[HOLES] = np.nan
    return path if index is None else pd.Series(path, index)


def bridge(params, times, values):
    """Give each row's mean and variance under the stationary law, given all the values."""
    (kappa, mu, sigma), seen = params, ~np.isnan(values)
    cov = sigma**2 / (2 * kappa) * np.exp(-kappa * abs(times - times[:, None]))
    gain = np.linalg.solve(cov[np.ix_(seen, seen)], cov[seen]).T
    return mu + gain @ (values[seen] - mu), (cov - gain @ cov[seen]).diagonal()


UNEVEN = np.random.default_rng(0).uniform(0.02, 0.2, 60).cumsum()
# An empty weekday is a holiday, which lies within one step. The last two are days to come.
WEEKDAYS, OPEN = pd.bdate_range("2024-07-08", periods=60), np.delete(np.arange(60), HOLES[:-2])
TRADING = np.interp(WEEKDAYS.asi8, WEEKDAYS.asi8[OPEN], np.arange(len(OPEN)))
CLOCKS = {
    "rows": (None, {"dt": 1 / 12}, np.arange(60) / 12),
    "months": (pd.period_range("2001-01", periods=60, freq="M"), {}, np.arange(60) / 12),
    "holidays": (WEEKDAYS, {"dt": 0.1}, TRADING / 10),
    "times": (pd.Index(UNEVEN), {}, UNEVEN),
    "steps": (None, {"dt": np.diff(UNEVEN)}, UNEVEN),
}


@pytest.mark.filterwarnings("ignore:endog has no dates")
@pytest.mark.parametrize("clock", CLOCKS)
def test_each_empty_row_has_its_own_law(clock):
    index, options, times = CLOCKS[clock]
    series = with_holes(index)
    results = Vasicek(series, **options).fit()
    mean, variance = bridge(np.asarray(results.params), times, np.asarray(series))
    for states in (results.states, pickle.loads(pickle.dumps(results)).states):
        assert states.smoothed.index.equals(pd.RangeIndex(60) if index is None else index)
        assert states.smoothed["x"].to_numpy()[1:] == pytest.approx(mean[1:])
        assert states.smoothed_cov["x"].to_numpy()[1:] == pytest.approx(variance[1:], abs=1e-9)
        assert np.isnan(states.smoothed.iloc[0, 0])


def test_groups_and_appended_rows_keep_their_empty_rows():
    series = with_holes(CLOCKS["months"][0])
    first = Vasicek(series[:22]).fit(fixed={"kappa": 3.0})
    whole = first.apply(series).states.smoothed
    pd.testing.assert_frame_equal(first.append(series[22:]).states.smoothed, whole)

    both = Vasicek(pd.concat([series, series]), groups=np.repeat(["a", "b"], 60))
    found = both.fit(fixed=first.params.to_dict()).states.smoothed
    assert found.to_numpy() == pytest.approx(np.tile(whole, (2, 1)), nan_ok=True)


def test_the_band_is_wide_inside_a_gap():
    results = CIR(with_holes(CLOCKS["months"][0])).fit()
    _, lower, upper = results.states.bands("smoothed", 1.96)
    widths = (upper - lower)[19:25, 0]
    assert widths[[0, -1]] == pytest.approx(0, abs=1e-9)
    assert widths[2] > widths[1] > 1
    assert len(results.plot_states().axes[0].lines[0].get_xdata()) == 60

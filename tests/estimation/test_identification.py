"""Parameters that the data do not determine, and input that cannot be fitted."""

import re
from math import inf

import numpy as np
import pytest

from sdemodels import BivariateFeller, EstimationWarning, Heston, SDEModel
from tests import oracles_several_states as oracles

FELLER = [-0.7, 0.3, 0.4, -0.8, 0.56, 0.64]
HESTON = [3, 0.1, 0.25, -0.8, 4, 0]
PATH = oracles.heston_path(HESTON, 2000, seed=0)


def unidentified(model, **options):
    """The names in the warning, which must be in the summary too, and must not look precise."""
    with pytest.warns(Warning) as caught:  # noqa: PT030 (a bound may be reported as well)
        results = model.fit(**options)
    (warning,) = [w for w in caught if "Not identified" in str(w.message)]
    assert issubclass(warning.category, EstimationWarning)
    listed = re.search(r"Not identified: (.*?)\.", str(warning.message))
    assert listed[0] in " ".join(str(results.summary()).split())
    names = listed[1].split(", ")
    assert not (abs(results.tvalues[np.isin(model.param_names, names)]) > 1).any()
    return set(names)


@pytest.mark.parametrize("seed", range(3))
def test_feller_with_a_hidden_state(seed):
    x1 = BivariateFeller(dt=1 / 12).simulate(FELLER, 2000, rng=seed)[:, 0]
    assert unidentified(BivariateFeller(x1, dt=1 / 12)) >= {"k12", "k21", "a2"}


@pytest.mark.parametrize("seed", range(3))
def test_heston_under_the_gaussian_filter(seed):
    prices = oracles.heston_path(HESTON, 2000, seed)[:, 0]
    names = unidentified(Heston(prices, dt=1 / 252), approx="qml")
    assert names >= {"sigma", "rho"}
    assert "theta" not in names


def test_variance_alone_says_nothing_of_the_price():
    assert unidentified(Heston(PATH[:, 1], dt=1 / 252, observed="variance")) == {"rho", "lam"}


def test_returns_in_place_of_prices():
    with pytest.raises(ValueError, match="returns"):
        Heston(np.diff(np.log(PATH[:, 0])), dt=1 / 252).fit()


@pytest.mark.parametrize(
    ("data", "observed", "message"),
    [
        (PATH[:, [0, 1, 1]], None, "2 state.*3 columns"),
        (PATH, ["price"], "observed names 1.*2 columns"),
        (PATH[:, 0], ["vol"], "vol.*price, variance"),
    ],
    ids=["too many", "more than observed", "unknown state"],
)
def test_wrong_columns(data, observed, message):
    with pytest.raises(ValueError, match=message):
        Heston(data, dt=1 / 252, observed=observed)


def pair(diffusion):
    declaration = {"states": ("u", "v"), "drift": ("-k * u", "-k * v"), "diffusion": diffusion}
    return type("Pair", (SDEModel,), declaration | {"parameters": {"k": (0, inf), "s": (0, inf)}})


@pytest.mark.parametrize("diffusion", [(("s", "0"),), (("s", "0"), ("s",)), (("s",),) * 3, "s"])
def test_diffusion_of_the_wrong_shape(diffusion):
    with pytest.raises((ValueError, TypeError), match=r"diffusion.*(row|state)"):
        pair(diffusion)(PATH, dt=1.0)


@pytest.mark.parametrize("approx", ["auto", "euler"])
def test_singular_covariance(approx):
    with pytest.raises(ValueError, match="singular"):
        pair((("s",), ("2 * s",)))(PATH, dt=1.0).fit(approx=approx)

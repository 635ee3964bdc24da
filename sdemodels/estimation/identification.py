"""Which parameters the data do not determine.

Each check returns directions, in natural parameters, along which the fit is no worse. Their length
makes a huge variance; an infinite one would spoil tests of the other parameters.
"""

from collections.abc import Sequence

import numpy as np

from sdemodels.estimation.plan import FitPlan
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.vectors import REDUNDANT
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.numeric import complex_step
from sdemodels.specification.parameters import Role
from sdemodels.specification.text import parse

#: In a true model the scores' variance equals the curvature. Below this share, that is false.
FALSE_CURVATURE = 1e-6
#: A parameter takes no part in a ridge if it moves less than this share of the one that moves most.
TRACE = 1e-3
#: An arbitrary estimate has a standard error of at least this many times its size.
FAR = 100.0


@np.errstate(all="ignore")
def redundant_directions(
    free: np.ndarray, point: np.ndarray, opg: np.ndarray, jacobian: np.ndarray, count: int
) -> np.ndarray:
    """Find the ``count`` combinations of ``free`` along which no transition's density changes."""
    information = np.nan_to_num(free @ opg @ free.T)  # A divergent series can overflow.
    scale = np.sqrt(information.diagonal())
    scale = np.where(scale > 0, scale, 1 / np.maximum(abs(free @ point), 1))
    _, axes = np.linalg.eigh(np.nan_to_num(information / scale / scale[:, None]))
    return (axes[:, :count].T / scale) @ free @ jacobian.T / np.sqrt(REDUNDANT)


@np.errstate(all="ignore")
def beyond_their_sizes(flat: np.ndarray, params: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Lengthen ``flat`` directions along which a climb has run so far that they seem short.

    The parameter that moves by the most ``units`` then moves by far more than its own size.
    """
    leaders = np.nan_to_num(abs(flat) / units).argmax(axis=1)
    shares = abs(flat[np.arange(len(flat)), leaders] / params[leaders])
    return flat * np.where((shares > 0) & (shares < FAR), FAR / shares, 1.0)[:, None]


@np.errstate(all="ignore")
def without_traces(
    flat: np.ndarray, params: np.ndarray, units: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Take out of ``flat`` directions the parameters that move only as the ridge is not yet level.

    ``units`` are the standard errors if all else were known, and ``variances`` those across it. A
    parameter that moves by the same factor as the leading one is no trace, however small it is.
    """
    moves, factors = np.nan_to_num(abs(flat) / units), abs(flat / params)
    leading = factors[np.arange(len(flat)), moves.argmax(axis=1), None]
    is_trace = (moves < TRACE * moves.max(axis=1, keepdims=True)) & ~np.isclose(
        factors, leading, 0.1
    )
    return np.where(is_trace & (variances > 0) & (units**2 < variances / TRACE), 0.0, flat)


def across_a_ridge(free: np.ndarray, basis: np.ndarray, opg: np.ndarray) -> np.ndarray:
    """Drop a ``free`` direction for each one in which the Hessian has curvature and no score does.

    A straight probe along a bent ridge leaves it, and finds a curvature that the ridge has not.
    """
    basis = basis[basis.any(axis=1)]
    if not np.isfinite(opg).all() or len(basis) < len(free):
        return free
    for _ in range(np.count_nonzero(np.linalg.eigvalsh(basis @ opg @ basis.T) < FALSE_CURVATURE)):
        information = free @ opg @ free.T
        scale = np.sqrt(information.diagonal()) + 1e-150
        flattest = np.linalg.eigh(information / np.outer(scale, scale))[1][:, 0]
        free = np.delete(free, abs(flattest).argmax(), axis=0)
    return free


def sees_only_moments(likelihood: Likelihood) -> bool:
    """Say whether all that is known of the hidden states comes from means and autocovariances.

    That is so unless a filter finds them in the size of the observed states' surprises. For a
    Gaussian model there is nothing else to know, and the scores themselves show what is redundant.
    So they do where observations or a given start tell of the hidden states.
    """
    spec = likelihood.spec
    is_told = not spec.observation.is_direct or spec.has_given_hidden_start
    if not spec.hidden or spec.structure.is_gaussian or is_told or likelihood.uses_matrices:
        return False
    if likelihood.approx.is_on_grid:
        return False
    hidden, method = {spec.states[i] for i in spec.hidden}, likelihood.approx.filter
    texts = [text for i in spec.observation.states for text in spec.dynamics.diffusion.rows[i]]
    are_felt = any(parse(text).names & hidden for text in texts)
    return not (are_felt and method is not None and method.learns_from_surprises)


def unseen_directions(
    plan: FitPlan, params: np.ndarray, units: np.ndarray, path: np.ndarray, timing: Timing
) -> np.ndarray:
    """Find directions that leave the observed states' mean and spectrum as they are.

    A Gaussian filter's likelihood is not quite flat along them, since the filtered state enters its
    variances. That trace is enough to stop an optimiser, and far too little to trust.
    ``units`` are each parameter's standard error if the others were known.
    """
    estimated = plan.region.estimated
    # What is unseen is unseen everywhere, and an estimate on a bound would hide some of it.
    low, high = np.array(plan.spec.parameters.public_bounds).T
    room = np.minimum(high - params, params - low)
    inward = np.where(high - params < params - low, -1, 1)
    is_special = (abs(params) < units / 100) | (room < units / 100)
    units = np.minimum(np.maximum(abs(params), units), (high - low) / 2)
    params = params + inward * is_special * units * np.isin(np.arange(len(params)), estimated) / 3

    moves = np.diag(units)[estimated]
    trials = np.vstack([params + 1e-5 * moves, params - 1e-5 * moves])
    with np.errstate(all="ignore"):
        up, down = np.split(_visible_features(plan.spec, trials, path, timing), 2)
        changes = np.linalg.norm(up - down, axis=0)
        slopes = np.nan_to_num((up - down) / changes, posinf=0, neginf=0)
        slopes[:, ~(changes > 1e-10 * abs(up).max(axis=0))] = 0
    lengths = np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    axes, sizes, _ = np.linalg.svd(slopes / lengths)
    flat = axes.T[sizes < 1e-6]
    flat = np.where(abs(flat) > 1e-4, flat, 0) / lengths.T
    flat /= abs(flat).max(axis=1, keepdims=True)
    return 1e3 * np.sign(flat) * np.sqrt(abs(flat)) @ moves


def _visible_features(
    spec: ModelSpec, trials: np.ndarray, path: np.ndarray, timing: Timing
) -> np.ndarray:
    """Give for each trial the observed states' mean drift, and their spectrum near a few rows."""
    dynamics, size, seen, hidden = (
        spec.dynamics,
        len(spec.states),
        spec.observation.states,
        spec.hidden,
    )
    # The first place is the sample's mean, and the others are rows of it.
    rows, mean = np.linspace(0, timing.n - 1, 12).astype(int), np.nanmean(path, 1, keepdims=True)
    places = np.ones((size, len(trials), len(rows) + 1))
    places[seen] = np.hstack([mean, np.where(np.isnan(path[:, rows]), mean, path[:, rows])])[
        :, None
    ]
    exogenous = {
        name: np.append(values.mean(), values[rows])
        for name, values in zip(dynamics.exogenous, timing.exogenous, strict=True)
    }

    def evaluate(texts: Sequence[str], at: np.ndarray) -> np.ndarray:
        values = exogenous | dict(zip(spec.states, at, strict=True))
        parts = [spec.structure.evaluate(text, trials.T[..., None], values) for text in texts]
        return np.stack([part + 0 * at[0] for part in parts], axis=-1)

    def drift(at: np.ndarray) -> np.ndarray:
        return evaluate(dynamics.drift.texts, at)

    def jacobian() -> np.ndarray:
        directions = np.eye(size)[..., None, None]
        return np.nan_to_num(np.stack([complex_step(drift, places, d) for d in directions], -1))

    # Newton's method brings the hidden states to rest, given the observed ones' mean.
    for _ in range(1 if spec.structure.is_affine else 20):
        inverse = np.linalg.pinv(jacobian()[:, 0][:, hidden][:, :, hidden])
        places[hidden] -= (inverse @ drift(places)[:, 0, hidden, None]).transpose(1, 0, 2)
    loadings = np.stack([evaluate(row, places + 0j) for row in dynamics.diffusion.rows], axis=-2)
    # A drift that no hidden state can bring to rest sets the mean of the observed ones instead.
    names = {spec.states[i] for i in hidden}
    setters = [i for i in hidden if not parse(dynamics.drift.texts[i]).names & names]
    slopes, features = jacobian(), [drift(places)[:, 0, seen + setters]]
    for frequency in np.geomspace(1 / timing.n, 2, 8) / np.mean(timing.steps):
        response = np.linalg.inv(1j * frequency * np.eye(size) - slopes)[..., seen, :]
        spectrum = response @ loadings @ loadings.mT @ response.conj().mT
        features += [spectrum.real, np.triu(spectrum.imag, 1)]
    features.append(trials[:, spec.parameters.with_role(Role.NOISE)])
    return np.hstack([feature.reshape(len(trials), -1) for feature in features])

"""Independent answers for several states: SciPy, statsmodels' Kalman filter and particles."""

import math
from itertools import pairwise

import numba
import numpy as np
from scipy import linalg, stats
from statsmodels.tsa.statespace.initialization import Initialization
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother


def linear_step(level, slope, loadings, dt):
    """The intercept, transition and covariance of dx = (level + slope x) dt + loadings dW."""
    n = len(level)
    flow = linalg.expm(np.block([[slope, level[:, None]], [np.zeros((1, n + 1))]]) * dt)
    loan = linalg.expm(np.block([[-slope, loadings @ loadings.T], [0 * slope, slope.T]]) * dt)
    return flow[:n, n], flow[:n, :n], loan[n:, n:].T @ loan[:n, n:]


def linear_path(system, x0, steps, seed):
    rng, path = np.random.default_rng(seed), [np.array(x0, dtype=float)]
    for dt in steps:
        intercept, transition, cov = linear_step(*system, dt)
        path.append(rng.multivariate_normal(intercept + transition @ path[-1], cov))
    return np.array(path)


def kalman(system, data, columns, steps, noise=0.0, integrated=0):
    """statsmodels' smoother. The first ``integrated`` states start exactly diffuse.

    Otherwise the seen states start from the first row alone, and the rest are stationary.
    """
    (level, slope, loadings), size = system, len(system[0])
    smoother = KalmanSmoother(len(columns), size, tolerance=0)
    data = np.array(data, order="C").reshape(len(data), -1)
    first, data[0] = data[0].copy(), data[0] if integrated else np.nan
    smoother.bind(data)
    smoother["design"], smoother["selection"] = np.eye(size)[columns], np.eye(size)
    smoother["obs_cov"] = np.eye(len(columns)) * np.square(noise)
    parts = zip(*(linear_step(*system, dt) for dt in [*steps, 1.0]), strict=True)
    for name, part in zip(("state_intercept", "transition", "state_cov"), parts, strict=True):
        smoother[name] = np.stack(part, axis=-1)

    start, rest = Initialization(size), slice(integrated, size)
    if integrated:
        start.set((0, integrated), "diffuse")
    if integrated < size:
        source = (loadings @ loadings.T)[rest, rest]
        cov = linalg.solve_continuous_lyapunov(slope[rest, rest], -source)
        mean = np.linalg.solve(slope[rest, rest], -level[rest])
        if not integrated:
            present = ~np.isnan(first)
            seen = np.array(columns)[present]
            gain = cov[:, seen] @ np.linalg.inv(cov[np.ix_(seen, seen)])
            mean = mean + gain @ (first[present] - mean[seen])
            cov = cov - gain @ cov[seen] + gain @ smoother["obs_cov"][present][:, present] @ gain.T
        start.set((integrated, size), "known", constant=mean, stationary_cov=cov)
    smoother.initialize(start)
    return smoother.smooth()


def contrasts(system, data, columns, steps, noise, mean, cov, unknown):
    """The marginal log-likelihood, and the smoothed means and variances, from dense matrices.

    After the first row, the state is normal plus unknown multiples of the columns of ``unknown``.
    """
    size, rows = len(mean), len(data)
    means, effects, joint = (
        [np.array(mean, float)],
        [np.array(unknown, float)],
        np.array(cov, float),
    )
    for dt in steps:
        intercept, transition, step_cov = linear_step(*system, dt)
        means.append(intercept + transition @ means[-1])
        effects.append(transition @ effects[-1])
        cross = transition @ joint[-size:]
        joint = np.block([[joint, cross.T], [cross, cross[:, -size:] @ transition.T + step_cov]])
    means, effects = np.concatenate(means), np.vstack(effects)

    data = np.reshape(data, (rows, -1))
    row, column = np.nonzero(~np.isnan(data) & (np.arange(rows) > 0)[:, None])
    picked = row * size + np.array(columns)[column]
    errors, x = data[row, column] - means[picked], effects[picked]
    variance = joint[np.ix_(picked, picked)] + np.diag(np.square(np.ravel(noise))[column])
    free = linalg.null_space(x.T)
    loglike = stats.multivariate_normal(cov=free.T @ variance @ free).logpdf(errors @ free)

    # This is universal kriging.
    bordered = np.block([[variance, x], [x.T, np.zeros((x.shape[1],) * 2)]])
    targets = np.vstack([joint[picked], effects.T])
    weights = np.linalg.solve(bordered, targets)
    smoothed = means + errors @ weights[: len(picked)]
    variances = joint.diagonal() - (weights * targets).sum(axis=0)
    return loglike, smoothed.reshape(rows, size), variances.reshape(rows, size)


def affine_moments(level, slope, sources, x, dt):
    """The mean and covariance after dt, if b b' = sources[0] + sum of x_i sources[1 + i]."""
    n, eye = len(level), np.eye(len(level))
    generator = np.zeros((1 + n + n * n, 1 + n + n * n))
    generator[1 : 1 + n, : 1 + n] = np.column_stack([level, slope])
    generator[1 + n :, : 1 + n] = np.reshape(sources, (1 + n, -1)).T
    generator[1 + n :, 1 + n :] = np.kron(slope, eye) + np.kron(eye, slope)
    end = linalg.expm(generator * dt) @ np.r_[1, x, np.zeros(n * n)]
    return end[1 : 1 + n], end[1 + n :].reshape(n, n)


def feller_system(params):
    sources = [np.zeros((2, 2)), np.diag([1.0, 0]), np.diag([0, 1.0])]
    return np.array(params[4:]), np.reshape(params[:4], (2, 2)), sources


def heston_system(params):
    """For the log price and the variance."""
    kappa, theta, sigma, rho, lam, r = params
    slope = np.array([[0, lam * (1 - rho**2) - 0.5], [0, -kappa]])
    sources = [np.zeros((2, 2))] * 2 + [np.array([[1, rho * sigma], [rho * sigma, sigma**2]])]
    return np.array([r, kappa * theta]), slope, sources


def gaussian_logpdfs(path, moments):
    """For each transition, given a function from its start to its mean and covariance."""
    pairs = pairwise(path)
    return np.array([stats.multivariate_normal(*moments(x)).logpdf(y) for x, y in pairs])


def heston_path(params, n, seed, dt=1 / 252, substeps=16):
    """n rows of price and variance. The variance is exact, and its integral a trapezoid sum."""
    kappa, theta, sigma, rho, lam, r = params
    rng, h = np.random.default_rng(seed), dt / substeps
    decay = math.exp(-kappa * h)
    scale, v = sigma**2 * (1 - decay) / (4 * kappa), [theta]
    for _ in range((n - 1) * substeps):
        v.append(
            scale * rng.noncentral_chisquare(4 * kappa * theta / sigma**2, v[-1] * decay / scale)
        )
    v = np.array(v)
    area = (h * (v[1:] + v[:-1]) / 2).reshape(-1, substeps).sum(axis=1)
    v = v[::substeps]
    mean = r * dt + (lam * (1 - rho**2) - 0.5) * area
    mean += rho / sigma * (np.diff(v) - kappa * theta * dt + kappa * area)
    returns = rng.normal(mean, np.sqrt((1 - rho**2) * area))
    return np.column_stack([100 * np.exp(np.r_[0, returns.cumsum()]), v])


def heston_particles(params, prices, dt=1 / 252, particles=5000, substeps=4, seed=0):
    """Each transition's log density of the price, and the filtered variance at its end.

    The variance starts from its stationary gamma law and takes exact substeps. Given its path the
    return is normal. The only errors are Monte Carlo's and the trapezoid rule's.
    """
    kappa, theta, sigma, *_ = params = tuple(map(float, params))
    if 4 * kappa * theta <= sigma**2:
        raise ValueError("The substeps need more than one degree of freedom.")
    logs, rng = np.log(np.asarray(prices)), np.random.default_rng(seed)
    cloud = rng.gamma(2 * kappa * theta / sigma**2, sigma**2 / (2 * kappa), particles)
    densities, variances = _particles(params, np.diff(logs), dt, cloud, substeps, rng)
    return densities - logs[1:], variances


@numba.njit
def _particles(params, returns, dt, cloud, substeps, rng):
    kappa, theta, sigma, rho, lam, r = params
    h, count = dt / substeps, len(cloud)
    decay = math.exp(-kappa * h)
    scale, shape = sigma**2 * (1 - decay) / (4 * kappa), 2 * kappa * theta / sigma**2 - 0.5
    densities, variances = np.empty(len(returns)), np.empty(len(returns))
    ends, weights = np.empty(count), np.empty(count)
    for t in range(len(returns)):
        total = moment = 0.0
        for i in range(count):
            v, area, rest, exponent, factor = cloud[i], 0.0, returns[t] - r * dt, 0.0, 1.0
            for left in range(substeps, 0, -1):
                # The normal in the noncentral chi-square leans towards the part of the return that
                # is still unexplained, and the weight undoes that. Crashes need it.
                local = (v + (kappa * theta + abs(rest) * sigma / h / 4) * h) * h
                spread = left * local + (1 - rho**2) * area
                width, shock = math.sqrt(1 - 0.8 * rho**2 * local / spread), rng.standard_normal()
                z = rho * math.sqrt(local) * rest / spread + width * shock
                exponent, factor = exponent + (shock**2 - z**2) / 2, factor * width
                new = scale * (
                    (z + math.sqrt(v * decay / scale)) ** 2 + 2 * rng.standard_gamma(shape)
                )
                piece = h * (v + new) / 2
                rest -= (lam * (1 - rho**2) - 0.5) * piece
                rest -= rho / sigma * (new - v - kappa * theta * h + kappa * piece)
                v, area = new, area + piece
            own = (1 - rho**2) * area
            weight = (
                factor * math.exp(exponent - rest**2 / (2 * own)) / math.sqrt(2 * math.pi * own)
            )
            total, moment = total + weight, moment + weight * v
            ends[i], weights[i] = v, total
        densities[t], variances[t] = math.log(total / count), moment / total
        offset, j = rng.random(), 0
        for i in range(count):  # systematic resampling
            while j < count - 1 and weights[j] < (i + offset) * total / count:
                j += 1
            cloud[i] = ends[j]
    return densities, variances


def numerical_scores(model, params, step=1e-5):
    """Central differences of each transition's log density."""
    nudges = np.diag(step * np.maximum(np.abs(params), 0.01))
    return np.column_stack(
        [
            (model.loglikeobs(params + n) - model.loglikeobs(params - n)) / (2 * n.sum())
            for n in nudges
        ]
    )

"""Plain NumPy, SciPy and mpmath versions of the mathematics. Nothing here imports the package."""

import math
from typing import NamedTuple

import mpmath
import numpy as np
from numpy.polynomial import Polynomial
from scipy import integrate, optimize, special, stats


def vasicek_law(params, x, dt):
    kappa, mu, sigma = params
    variance = sigma**2 * dt * special.exprel(-2 * kappa * dt)
    return stats.norm(mu + (x - mu) * np.exp(-kappa * dt), np.sqrt(variance))


def cir_law(params, x, dt):
    kappa, mu, sigma = params
    scale = sigma**2 * dt * special.exprel(-kappa * dt) / 4
    return stats.ncx2(4 * kappa * mu / sigma**2, x * np.exp(-kappa * dt) / scale, scale=scale)


def gbm_law(params, x, dt):
    mu, sigma = params
    return stats.lognorm(sigma * np.sqrt(dt), scale=x * np.exp((mu - sigma**2 / 2) * dt))


def brownian_law(params, x, dt):
    mu, sigma = params
    return stats.norm(x + mu * dt, sigma * np.sqrt(dt))


def ou_law(params, x, dt):
    return vasicek_law((params[0], 0, params[1]), x, dt)


def black_karasinski_law(params, x, dt):
    normal = vasicek_law(params, np.log(x), dt)
    return stats.lognorm(normal.std(), scale=np.exp(normal.mean()))


class Root(NamedTuple):
    """The law of x, given the law of x^power."""

    law: object
    power: float

    def logpdf(self, y):
        return self.law.logpdf(y**self.power) + np.log(abs(self.power) * y ** (self.power - 1))

    def cdf(self, y):
        return (self.law.cdf if self.power > 0 else self.law.sf)(y**self.power)


def three_halves_law(params, x, dt):
    kappa, mu, sigma = params
    return Root(cir_law((kappa * mu, (kappa + sigma**2) / (kappa * mu), sigma), 1 / x, dt), -1)


def radial_law(params, x, dt):
    theta, kappa, sigma = params
    level = (2 * theta + sigma**2) / (2 * kappa)
    return Root(cir_law((2 * kappa, level, 2 * sigma), x**2, dt), 2)


def cev_law(params, x, dt):
    """For gamma below 1/2, where zero reflects, or above 1."""
    mu, sigma, gamma = params
    p = 2 - 2 * gamma
    return Root(cir_law((-p * mu, (1 - p) * sigma**2 / (2 * mu), abs(p) * sigma), x**p, dt), p)


def cox_logpdf(params, y, x, dt):
    """Cox's (1975) density of CEV for gamma from 1/2 up, at 60 digits."""
    with mpmath.workdps(60):
        mu, sigma, gamma, y, x, dt = map(mpmath.mpf, (*params, y, x, dt))
        p = 2 - 2 * gamma
        k = 2 * mu / (sigma**2 * p * mpmath.expm1(mu * p * dt))
        u, v = k * x**p * mpmath.exp(mu * p * dt), k * y**p
        bessel = mpmath.besseli(1 / abs(p), 2 * mpmath.sqrt(u * v), maxterms=10**6)
        return float(mpmath.log(abs(p) * v / y * bessel) + mpmath.log(u / v) / (2 * p) - u - v)


def cir_logpdf(params, y, x, dt):
    """The Bessel form at 40 digits, which holds where SciPy's fails."""
    with mpmath.workdps(40):
        kappa, mu, sigma, y, x, dt = map(mpmath.mpf, (*params, y, x, dt))
        decay = mpmath.exp(-kappa * dt)
        g = 2 * kappa / (sigma**2 * (1 - decay))
        u, v, q = g * x * decay, g * y, 2 * kappa * mu / sigma**2 - 1
        bessel = mpmath.besseli(q, 2 * mpmath.sqrt(u * v), maxterms=10**6)
        return float(mpmath.log(g * bessel) - u - v + q / 2 * mpmath.log(v / u))


def cir_bessel_logpdf(params, y, x, dt):
    """The same form in doubles, for whole samples at moderate orders."""
    kappa, mu, sigma = params
    g = 2 / (sigma**2 * dt * special.exprel(-kappa * dt))
    u, v, q = g * x * np.exp(-kappa * dt), g * y, 2 * kappa * mu / sigma**2 - 1
    bessel = special.ive(q, 2 * np.sqrt(u * v))
    return np.log(g * bessel) - (np.sqrt(u) - np.sqrt(v)) ** 2 + q / 2 * np.log(v / u)


def vasicek_logpdf(params, y, x, dt):
    kappa, mu, sigma = params
    variance = sigma**2 * dt * special.exprel(-2 * kappa * dt)
    return normal_logpdf(y, mu + (x - mu) * np.exp(-kappa * dt), variance, 0)


def vasicek_path(params, x0, steps, seed):
    rng, (kappa, mu, sigma), path = np.random.default_rng(seed), params, [x0]
    for dt in steps:
        sd = sigma * math.sqrt(dt * special.exprel(-2 * kappa * dt))
        path.append(rng.normal(mu + (path[-1] - mu) * math.exp(-kappa * dt), sd))
    return np.array(path)


def cir_path(params, x0, steps, seed):
    rng, (kappa, mu, sigma), path = np.random.default_rng(seed), params, [x0]
    for dt in steps:
        scale = sigma**2 * dt * special.exprel(-kappa * dt) / 4
        centre = path[-1] * math.exp(-kappa * dt) / scale
        path.append(scale * rng.noncentral_chisquare(4 * kappa * mu / sigma**2, centre))
    return np.array(path)


def euler_path(drift, diffusion, x0, dt, n, seed):
    path = [x0]
    for z in np.random.default_rng(seed).standard_normal(n):
        x = path[-1]
        path.append(float(x + drift(x) * dt + diffusion(x) * math.sqrt(dt) * z))
    return np.array(path)


def vasicek_mle(path, dt):
    """The exact estimate and log-likelihood, from the least-squares AR(1)."""
    x, y = np.asarray(path)[:-1], np.asarray(path)[1:]
    slope, intercept = np.polyfit(x, y, 1)
    variance, kappa = np.mean((y - intercept - slope * x) ** 2), -math.log(slope) / dt
    params = [kappa, intercept / (1 - slope), math.sqrt(2 * kappa * variance / (1 - slope**2))]
    return np.array(params), -len(y) * (math.log(2 * math.pi * variance) + 1) / 2


def cumulants(drift, diffusion, x, dt, order):
    """The first three cumulants of a transition, each a series in dt that is cut at ``order``.

    The generator acts on Taylor polynomials about x. At a high order these are the true cumulants.
    """
    with mpmath.workdps(30):
        a, c = (
            Polynomial([float(v) for v in mpmath.taylor(f, x, 2 * order)])
            for f in (lambda u: mpmath.mpf(drift(u)), lambda u: mpmath.mpf(diffusion(u)) ** 2)
        )
    moments = []
    for power in (1, 2, 3):
        f, series = Polynomial.basis(power), []
        for j in range(order + 1):
            series.append(f(0) / math.factorial(j))
            f = (a * f.deriv() + c * f.deriv(2) / 2).cutdeg(2 * order)
        moments.append(Polynomial(series))
    m1, m2, m3 = moments
    return np.array(
        [k.cutdeg(order)(dt) for k in (x + m1, m2 - m1**2, m3 - 3 * m1 * m2 + 2 * m1**3)]
    )


def limit(s, knee):
    return s if abs(s) <= knee else np.sign(s) * (knee + 0.2 * np.tanh((abs(s) - knee) / 0.2))


def normal_logpdf(y, k1, k2, k3):
    return stats.norm.logpdf(y, k1, np.sqrt(k2))


def skew_normal_logpdf(y, k1, k2, k3):
    r = np.cbrt(2 * limit(k3 / k2**1.5, 0.5) / (4 - np.pi))
    alpha, sd = r / np.sqrt(2 / np.pi - (1 - 2 / np.pi) * r**2), np.sqrt(k2)
    return stats.skewnorm.logpdf(y, alpha, k1 - r * sd, sd * np.sqrt(1 + r**2))


def gamma_logpdf(y, k1, k2, k3):
    s, normal = limit(k3 / k2**1.5, 0.75), normal_logpdf(y, k1, k2, k3)
    if abs(s) < 1e-12:
        return normal
    shape, scale = 4 / s**2, abs(s) * np.sqrt(k2) / 2
    gamma = stats.gamma.logpdf(np.sign(s) * (y - k1) + shape * scale, shape, scale=scale)
    return np.logaddexp(np.log(0.99) + gamma, np.log(0.01) + normal)


def ait_sahalia_logpdf(drift, diffusion, y, x, dt):
    """The expansion to second order, by adaptive quadrature and mpmath's derivatives."""

    def n(u):
        return drift(u) / diffusion(u) - mpmath.diff(diffusion, u) / 2

    def potential(u):
        return float(-(n(u) ** 2 + diffusion(u) * mpmath.diff(n, u)) / 2)

    def along(f):
        return integrate.fixed_quad(np.vectorize(lambda u: float(f(u) / diffusion(u))), x, y, n=20)[
            0
        ]

    h, push = along(lambda u: 1), along(n)
    c1 = along(potential) / h
    c2 = (potential(x) + potential(y) - 2 * c1) / h**2
    leading = stats.norm.logpdf(h, scale=math.sqrt(dt)) + push - math.log(diffusion(y))
    return leading + c1 * dt + c2 * dt**2 / 2


def seasonal_moments(params, x, t, dt):
    """The mean and variance of a step of dx = kappa (mu + a sin(2 pi t) - x) dt + sigma dW."""
    kappa, mu, a, sigma = params

    def cycle(s):
        return mu + a * np.imag(kappa * np.exp(2j * np.pi * s) / (kappa + 2j * np.pi))

    mean = cycle(t + dt) + (x - cycle(t)) * np.exp(-kappa * dt)
    return mean, sigma**2 * dt * special.exprel(-2 * kappa * dt)


def jacobian(function, point, step=1e-4):
    """Five-point differences with relative steps. The last axis runs over the arguments."""
    point = np.asarray(point, dtype=float)

    def slope(h):
        near, far = (function(point + k * h) - function(point - k * h) for k in (1, 2))
        return (8 * near - far) / (12 * h.sum())

    return np.stack([slope(h) for h in np.diag(step * np.where(point, point, 1))], axis=-1)


def slow_maximum(loglike, starts):
    """The highest value that Nelder-Mead reaches from any of the starts."""

    def loss(params):
        with np.errstate(all="ignore"):
            value = loglike(params)
        return -value if np.isfinite(value) else 1e100

    options = {"xatol": 1e-6, "fatol": 1e-8, "maxfev": 600}
    return max(
        -optimize.minimize(loss, start, method="Nelder-Mead", options=options).fun
        for start in starts
    )


class Maximum(NamedTuple):
    params: np.ndarray
    bse: np.ndarray
    llf: float


def maximum_likelihood(loglike, start):
    """Nelder-Mead's maximum near ``start``, with standard errors from a differenced Hessian."""
    start = np.asarray(start, dtype=float)

    def loss(ratios):
        with np.errstate(all="ignore"):
            value = loglike(ratios * start)
        return -value if np.isfinite(value) else 1e100

    options = {"xatol": 1e-7, "fatol": 1e-9, "maxfev": 5000}
    found = optimize.minimize(loss, np.ones(len(start)), method="Nelder-Mead", options=options)
    assert found.success
    params = found.x * start
    hessian = jacobian(lambda p: jacobian(loglike, p, 1e-3), params, 1e-3)
    return Maximum(params, np.sqrt(np.diag(np.linalg.inv(-hessian))), -found.fun)

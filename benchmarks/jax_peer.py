"""CIR likelihoods written by hand in JAX, in float64: the same ones that sdemodels derives."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optimistix
from jax import Array
from jax.scipy.special import log_ndtr

jax.config.update("jax_enable_x64", True)

BLOCK = 50_000  # transitions; it must divide their number

LogDensity = Callable[[Array, Array, Array, float], Array]


def _standardise(params: Array, x: Array, y: Array, dt: float) -> tuple[Array, Array, Array]:
    """The standardised step, its variance and its skewness, from cumulants of order 2."""
    kappa, mu, sigma = params
    drift, c = kappa * (mu - x), sigma**2 * x
    mean = x + dt * drift * (1 - kappa * dt / 2)
    variance = dt * c + dt**2 * (drift * sigma**2 / 2 - kappa * c)
    scale = jax.lax.rsqrt(variance)
    return (y - mean) * scale, variance, 1.5 * dt**2 * c * sigma**2 * scale**3


def kessler(params: Array, x: Array, y: Array, dt: float) -> Array:
    z, variance, _ = _standardise(params, x, y, dt)
    return -(jnp.log(2 * jnp.pi * variance) + z**2) / 2


def skew_normal(params: Array, x: Array, y: Array, dt: float) -> Array:
    z, variance, s = _standardise(params, x, y, dt)
    s = jnp.where(s <= 0.5, s, 0.5 + 0.2 * jnp.tanh((s - 0.5) / 0.2))  # CIR's is positive
    r = jnp.cbrt(2 * s / (4 - jnp.pi))
    alpha = r * jax.lax.rsqrt(2 / jnp.pi - (1 - 2 / jnp.pi) * r**2)
    u = (z + r) * jax.lax.rsqrt(1 + r**2)
    return log_ndtr(alpha * u) - (jnp.log(jnp.pi / 2 * variance * (1 + r**2)) + u**2) / 2


def exact(params: Array, x: Array, y: Array, dt: float) -> Array:
    """JAX has no Bessel function of real order. Debye's series (DLMF 10.41) suits daily steps."""
    kappa, mu, sigma = params
    g = -2 * kappa / (sigma**2 * jnp.expm1(-kappa * dt))
    u, v, q = g * x * jnp.exp(-kappa * dt), g * y, 2 * kappa * mu / sigma**2 - 1
    p = jnp.sqrt(q**2 + 4 * u * v)
    w, t = 2 * v / (q + p), (q / p) ** 2
    debye = 1 + ((3 - 5 * t) / 24 + (81 - 462 * t + 385 * t**2) / (1152 * p)) / p
    exponent = q * (jnp.log(w) - w + 1) - u * (w - 1) ** 2
    return exponent + jnp.log(g * debye * jax.lax.rsqrt(2 * jnp.pi * p))


LOG_DENSITIES: dict[str, LogDensity] = {"kessler": kessler, "sn": skew_normal, "exact": exact}


def _loglike(params: Array, approx: str, path: Array, dt: float) -> Array:
    return LOG_DENSITIES[approx](params, path[:-1], path[1:], dt).sum()


@functools.partial(jax.jit, static_argnames=["approx", "dt"])
def loglike_and_score(params: Array, approx: str, path: Array, dt: float) -> tuple[Array, Array]:
    """In blocks that stay in the processor's cache: several times faster than all at once."""

    def of_block(block: tuple[Array, Array]) -> tuple[Array, Array]:
        return jax.value_and_grad(lambda p: LOG_DENSITIES[approx](p, *block, dt).sum())(params)

    blocks = path[:-1].reshape(-1, BLOCK), path[1:].reshape(-1, BLOCK)
    values, scores = jax.lax.map(of_block, blocks)
    return values.sum(), scores.sum(axis=0)


def _start(x: Array, y: Array, dt: float) -> Array:
    """Estimates from a first-order autoregression."""
    slope = jnp.mean((x - x.mean()) * y) / x.var()
    intercept = y.mean() - slope * x.mean()
    sigma = jnp.sqrt(jnp.mean((y - intercept - slope * x) ** 2 / x) / dt)
    return jnp.array([(1 - slope) / dt, intercept / (1 - slope), sigma])


@functools.partial(jax.jit, static_argnames=["approx", "dt"])
def fit(approx: str, path: Array, dt: float) -> tuple[Array, Array]:
    """The estimates and their sandwich standard errors, all in one compiled call."""
    x, y = path[:-1], path[1:]
    scores = jax.jacfwd(lambda params: LOG_DENSITIES[approx](params, x, y, dt))
    start = _start(x, y, dt)

    # BFGS begins with unit curvature, so it needs fewest steps in units of standard errors.
    unit = jax.lax.rsqrt(jnp.sum(scores(start) ** 2, axis=0))
    solution = optimistix.minimise(
        lambda step, _: -_loglike(start + unit * step, approx, path, dt),
        optimistix.BFGS(rtol=0, atol=1e-4),
        jnp.zeros(3),
        throw=False,  # its error check is a slow call back to Python
    )
    params = start + unit * solution.value

    influence = scores(params) @ jnp.linalg.inv(jax.hessian(_loglike)(params, approx, path, dt))
    return params, jnp.linalg.norm(influence, axis=0)

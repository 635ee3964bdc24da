"""A simulator that shares nothing with the library: many short Euler steps in NumPy."""

import numpy as np
from scipy import linalg

from studies.random_models.equations import Equation

FUNCTIONS = {name: getattr(np, name) for name in ("sin", "cos", "tanh", "exp", "sqrt", "pi", "abs")}
FUNCTIONS |= {"min": np.minimum, "max": np.maximum}
SUBSTEPS = 100


def fine_paths(
    equation: Equation,
    params: dict[str, float],
    start: np.ndarray,
    steps: np.ndarray,
    count: int,
    rng: np.random.Generator,
    time: float = 0.0,
) -> np.ndarray:
    """Give paths of the observed state, of shape (rows, count). They reflect at the support."""
    coefficients = _coefficients(equation, params)
    x, (low, high) = np.reshape(start, (len(start), -1)) + np.zeros(count), equation.support
    path, size = [x[0]], len(start)
    for dt in steps:
        h = dt / SUBSTEPS
        if size > 1:
            x = _linear_step(coefficients, x, dt, rng)
        for k, shocks in enumerate(rng.standard_normal((SUBSTEPS, count)) if size == 1 else ()):
            (drift,), ((spread,),) = coefficients(x, time + (k + 0.5) * h)
            x = x + drift * h + spread * np.sqrt(h) * shocks
            x = np.where(x < low, 2 * low - x, np.where(x > high, 2 * high - x, x))
        time += dt
        path.append(x[0])
    return np.array(path)


def settled(
    equation: Equation,
    params: dict[str, float],
    start: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Let the states of a linear system settle, and only then give it the dose in ``start``."""
    x, is_dose = np.outer(start, np.ones(count)), np.array(equation.states) == "d"
    for _ in range(20 if len(start) > 1 else 0):
        x = _linear_step(_coefficients(equation, params), x, 1.0, rng)
    x[is_dose] = start[is_dose, None]
    return x


def _coefficients(equation: Equation, params: dict[str, float]):
    """Give the function from the states and the time to the drifts and the diffusion."""
    text = str((equation.drift, equation.diffusion)).replace("'", "").replace("^", "**")
    code = compile(text, "<equation>", "eval")
    return lambda x, t: eval(
        code, FUNCTIONS, params | dict(zip(equation.states, x, strict=True), t=t)
    )


def _linear_step(coefficients, x: np.ndarray, dt: float, rng: np.random.Generator) -> np.ndarray:
    """Take Van Loan's exact step, since Euler's steps would feed energy into a cycle."""
    size = len(x)
    level, loadings = (np.array(part, float) for part in coefficients(np.zeros(size), 0))
    slope = np.array([coefficients(unit, 0)[0] - level for unit in np.eye(size)]).T
    flow = linalg.expm(np.block([[slope, level[:, None]], [np.zeros((1, size + 1))]]) * dt)
    loan = linalg.expm(np.block([[-slope, loadings @ loadings.T], [0 * slope, slope.T]]) * dt)
    cov = loan[size:, size:].T @ loan[:size, size:]
    shocks = rng.multivariate_normal(np.zeros(size), cov, x.shape[1], check_valid="ignore")
    return flow[:size, :size] @ x + flow[:size, size:] + shocks.T

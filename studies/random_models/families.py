"""Draws equations and their parameters.

A new kind of model is one more function in ``FAMILIES``. If it needs a new field in ``Equation``,
then ``declare``, ``rewritten`` and the independent simulator must each take that up.
"""

from collections.abc import Iterable
from math import inf

import numpy as np

from studies.random_models.equations import LINE, PARAMETERS, Equation, Normal

#: For each kind of boundary: the support, then the drifts and the diffusions that suit it.
ONE_STATE = {
    "free": (
        LINE,
        [
            *("k * (m - x)", "k * (m - x)^3 + c * (m - x)", "k * tanh(m - x)", "m", "g * x"),
            *("k * (m - x) + c * abs(x)", "k * max(m - x, 0) - c * max(x - 1, 0)"),
            *("k * (m - x) + c * sin(3 * x)", "k * (m + c * sin(2 * pi * t) - x)"),
        ],
        [
            *("s", "s * sqrt(1 + tanh(x)^2)", "s * (1 + min(abs(x - 1), 2) / 2)"),
            *("s * (2 + cos(2 * x)) / 2", "s * exp(sin(2 * pi * t) / 3)"),
        ],
    ),
    "unreachable": (
        (0, inf),
        ["k * (m - x)", "k * (m / x - x)", "k * (m - x^2)", "k * (m - x + c * sin(t)^2)"],
        ["s * x", "s * sqrt(x)", "s * x^0.75", "s * x / (1 + x / 2)"],
    ),
    "reflecting": (
        (0.7, inf),
        ["k * (m - x)", "-c", "k * (m - x^2)"],
        ["s", "s * (1 + x) / 2"],
    ),
    "two walls": ((0.5, 1.5), ["k * (m - x)", "c", "c * sin(4 * x)"], ["s", "s * (1 + x) / 2"]),
}

#: Hidden states that add the first of them to the drift of x, as ``name: (drift, diffusion)``.
HIDDEN = {
    "stationary": {"u": ("-eta * u", "nu")},
    "unit root": {"u": ("0", "nu")},
    "integrated": {"u": ("v", "0"), "v": ("-eta * v", "nu")},
    "cycle": {"u": ("v", "0"), "v": ("-w^2 * u - eta * v", "4 * nu")},
    "undamped": {"u": ("v", "0"), "v": ("-w^2 * u", "nu")},
    "explosive": {"u": ("g * u", "nu")},
    "noiseless": {"d": ("-fade * d", "0")},
}

#: Hidden volatilities h, as the factor on the diffusion of x, and h's drift, diffusion and support.
VOLATILITIES = [
    ("sqrt(h)", "calm * (1 - h)", "xi * sqrt(h)", (0, inf)),
    ("sqrt(h)", "calm * (1 - h)", "xi * h", (0, inf)),
    ("exp(h / 2)", "-calm * h", "xi", LINE),
]
#: The drifts of a second observed state, which may also feel the hidden state u.
FOLLOWERS = ["follow * (x - y)", "-follow * y", "u - follow * y"]

#: Columns that load on the factors x and u, and columns that are curved in x.
LOADINGS = ["x + u", "level + load * x + u / 4", "2 * x - u"]
CURVES = ["exp(x)", "x + x^3 / 3", "level + 3 * tanh(x / 2)"]
#: The drifts of x, and the hidden states, that have a stationary law at any parameters.
REVERTING = ("k * (m - x)", "-k * x", "k * tanh(m - x)", "k * (m - x) + c * sin(3 * x)")
SETTLING = ("-eta * u", "-w^2 * u - eta * v")
#: The share of the equations that declare where they start.
DECLARED_STARTS = 0.3


def draw_equation(rng: np.random.Generator) -> Equation:
    family = list(FAMILIES)[rng.choice(len(FAMILIES), p=_shares(FAMILIES.values()))]
    equation = family(rng)
    if rng.random() < DECLARED_STARTS and (starts := _possible_starts(equation)):
        return equation._replace(initial=starts[rng.integers(len(starts))])
    return equation


def draw_params(equation: Equation, rng: np.random.Generator) -> dict[str, float]:
    params = {name: rng.uniform(*PARAMETERS[name][1]) for name in equation.names}
    return params | {name: rng.uniform(0.08, 0.2) for name in equation.noises}


def _one_state(rng: np.random.Generator, kinds: dict[str, float] | None = None) -> Equation:
    kinds = kinds or {"free": 10, "unreachable": 5, "reflecting": 3, "two walls": 2}
    support, drifts, diffusions = ONE_STATE[rng.choice(list(kinds), p=_shares(kinds.values()))]
    drift, diffusion = str(rng.choice(drifts)), str(rng.choice(diffusions))
    return Equation(("x",), (drift,), ((diffusion,),), support)


def _noisy_state(rng: np.random.Generator) -> Equation:
    return _one_state(rng, {"free": 2, "unreachable": 1})._replace(noise=True)


def _curved_observation(rng: np.random.Generator) -> Equation:
    drift, curve = str(rng.choice(["k * (m - x)", "k * tanh(m - x)"])), str(rng.choice(CURVES))
    return Equation(("x",), (drift,), (("s",),), observations=(Normal(curve, "e1"),))


def _factor_model(rng: np.random.Generator) -> Equation:
    """Draw two factors that two or three columns load on. The first may have no error."""
    own = str(rng.choice(["k * (m - x)", "k * (m - x) + u"]))
    other = str(rng.choice(["-eta * u", "0"] if "u" not in own else ["-eta * u"]))
    errors = [str(rng.choice(["e1", "0"])), "e2", "e3"][: rng.integers(2, 4)]
    diffusion = (("s", "0"), (str(rng.choice(["0", "b"])), "nu"))
    laws = tuple(map(Normal, LOADINGS, errors))
    return Equation(("x", "u"), (own, other), diffusion, observations=laws)


def _hidden_volatility(rng: np.random.Generator) -> Equation:
    factor, drift, diffusion, support = VOLATILITIES[rng.integers(len(VOLATILITIES))]
    own, loadings = str(rng.choice(["m", "k * (m - x)"])), (f"s * {factor}", "0")
    if rng.random() < 0.5:
        loadings = (f"sqrt(1 - rho^2) * s * {factor}", f"rho * s * {factor}")
    return Equation(("x", "h"), (own, drift), (loadings, ("0", diffusion)), hidden_support=support)


def _linear_system(rng: np.random.Generator) -> Equation:
    hidden = {}
    if rng.random() < 0.9:
        hidden = dict(HIDDEN[rng.choice(list(HIDDEN))])
    if rng.random() < 0.25:
        hidden |= HIDDEN["noiseless"]
    own = str(rng.choice(["k * (m - x)", "-k * x", "0"] if hidden else ["k * (m - x)", "m"]))
    if own == "k * (m - x)" and hidden.get("u", ("",))[0] in ("0", "v", "g * u"):
        own = "-k * x"  # A level is not identified beside a hidden state that may sit anywhere.
    pushes = [name for name in hidden if name in "ud"]
    observed = {"x": (" + ".join([own, *pushes]), "s")}
    noise = not hidden or bool(rng.random() < 0.5)
    if len(hidden) < 3 and rng.random() < 0.3:
        observed["y"] = (str(rng.choice(FOLLOWERS if "u" in hidden else FOLLOWERS[:2])), "r")
        noise = bool(rng.random() < 0.5)

    rows = observed | hidden
    noisy = [name for name, (_, spread) in rows.items() if spread != "0"]
    loadings = {(name, name): spread for name, (_, spread) in rows.items()} | {("y", "x"): "b"}
    diffusion = tuple(tuple(loadings.get((name, source), "0") for source in noisy) for name in rows)
    drift = tuple(a for a, _ in rows.values())
    return Equation(tuple(rows), drift, diffusion, noise=noise, direct=len(observed))


def _possible_starts(equation: Equation) -> list[str | tuple[Normal | None, ...]]:
    """List the values of ``initial`` that suit an equation."""
    if "h" in equation.states:
        return []
    starts, drifts = [], dict(zip(equation.states, equation.drift, strict=True))
    own = drifts["x"].removesuffix(" + u")
    has_law = own in REVERTING and "t" not in equation.diffusion[0][0].replace(")", " ").split()
    slowest = drifts.get("v", drifts.get("u", SETTLING[0]))
    if (has_law and slowest in SETTLING and "d" not in drifts) or equation.support[1] < inf:
        starts += ["stationary"] * 2
    if equation.support != LINE:
        return starts

    values = {"u": Normal("0.5"), "v": Normal("0", "0.5"), "d": Normal("dose")}
    hidden = tuple(values[state] for state in equation.states[equation.direct :])
    starts.append((*[Normal("1", "0.3")] * equation.direct, *hidden))
    if equation.noise:
        starts.append((*[Normal("1")] * equation.direct, *hidden))
    if hidden and not equation.observations:
        starts += [(*[None] * equation.direct, *hidden), "unknown"]
    return starts


def _shares(weights: Iterable[float]) -> np.ndarray:
    weights = np.array(list(weights))
    return weights / weights.sum()


#: The functions that draw each kind of equation, and how often each is taken.
FAMILIES = {
    _one_state: 42,
    _noisy_state: 8,
    _hidden_volatility: 5,
    _linear_system: 34,
    _factor_model: 7,
    _curved_observation: 4,
}

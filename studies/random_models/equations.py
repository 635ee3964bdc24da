"""Draws equations and their parameters. Nothing here calls the library's numerical code."""

import re
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from sdemodels import SDEModel

#: Each parameter's declared bounds, and the range from which its true value is drawn.
PARAMETERS = {
    "k": ((0, inf), (1.0, 3.0)),
    "m": ((-inf, inf), (0.8, 1.3)),
    "c": ((-inf, inf), (0.2, 0.7)),
    "g": ((-inf, inf), (0.01, 0.04)),
    "s": ((0, inf), (0.3, 0.6)),
    "eta": ((0, inf), (0.2, 0.6)),
    "nu": ((0, inf), (0.4, 0.8)),
    "w": ((0, inf), (1.5, 3.0)),
    "fade": ((0, inf), (0.2, 0.5)),
    "follow": ((0, inf), (0.6, 0.9)),
    "r": ((0, inf), (0.3, 0.6)),
    "b": ((-inf, inf), (-0.3, 0.3)),
    "calm": ((0, inf), (1.0, 2.0)),
    "xi": ((0, inf), (0.7, 1.0)),
    "rho": ((-1, 1), (-0.6, 0.0)),
}
LINE = (-inf, inf)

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


class Equation(NamedTuple):
    """An equation whose first ``columns`` states are observed. Any others are hidden.

    ``support`` is that of the first state, x, and ``hidden_support`` that of a volatility h.
    """

    states: tuple[str, ...]
    drift: tuple[str, ...]
    diffusion: tuple[tuple[str, ...], ...]
    support: tuple[float, float] = LINE
    noise: bool = False
    columns: int = 1
    hidden_support: tuple[float, float] = LINE

    def __str__(self) -> str:
        rows = zip(self.states, self.drift, self.diffusion, strict=True)
        parts = [f"d{x} = ({a}) dt + ({', '.join(b)}) dW" for x, a, b in rows]
        parts += [f"x in {self.support}", f"{' and '.join(self.observed)} observed"]
        return "; ".join(parts) + (" with noise" if self.noise else "")

    @property
    def names(self) -> list[str]:
        words = set(re.findall(r"\w+", str((self.drift, self.diffusion))))
        return [name for name in PARAMETERS if name in words]

    @property
    def observed(self) -> tuple[str, ...]:
        return self.states[: self.columns]

    @property
    def noises(self) -> list[str]:
        return [f"noise_{state}" for state in self.observed] if self.noise else []

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        bounded = {"x": self.support, "h": self.hidden_support}
        return {state: bounded.get(state, LINE) for state in self.states}

    @property
    def is_linear_system(self) -> bool:
        return len(self.states) > 1 and "h" not in self.states

    @property
    def is_filtered(self) -> bool:
        return self.noise or len(self.states) > self.columns

    def declare(self) -> type[SDEModel]:
        body = {"states": self.states, "drift": self.drift, "diffusion": self.diffusion}
        body["parameters"] = {name: PARAMETERS[name][0] for name in self.names}
        return type("Drawn", (SDEModel,), body | {"support": self.supports})

    def rewritten(self, unit: int, offset: int, time_unit: int, is_dated: bool) -> "Equation":
        """Give the same model for ``unit * x + offset``, with time multiplied by ``time_unit``.

        A hidden volatility is doubled, and any other hidden state is replaced by its sum with the
        state before it. With dates, ``t`` is the year in any unit of time.
        """
        old = {"t": "t" if is_dated else f"(t / {time_unit})", "h": "(h / 2)"}
        old |= {state: f"(({state} - {offset}) / {unit})" for state in self.observed}
        for before, state in pairwise(self.states):
            old.setdefault(state, f"({state} - {old[before]})")

        def combine(texts: tuple[str, ...], divisor: str) -> tuple[str, ...]:
            own = [re.sub(r"\w+", lambda word: old.get(word[0], word[0]), text) for text in texts]
            new = [f"{unit} * ({text})" for text in own[: self.columns]]
            for i in range(self.columns, len(own)):
                new.append(
                    f"{own[i - 1]} + ({own[i]})" if self.is_linear_system else f"2 * ({own[i]})"
                )
            return tuple(f"({text}) / {divisor}" for text in new)

        columns = [combine(c, f"sqrt({time_unit})") for c in zip(*self.diffusion, strict=True)]
        low, high = (unit * end + offset for end in self.support)
        diffusion = tuple(zip(*columns, strict=True))
        return self._replace(
            drift=combine(self.drift, str(time_unit)), diffusion=diffusion, support=(low, high)
        )


def draw_equation(rng: np.random.Generator) -> Equation:
    """Draw one state of any kind, which may be noisy or have a hidden volatility, or a system."""
    if rng.random() >= 0.6:
        return _linear_system(rng)
    kind = rng.choice(list(ONE_STATE), p=[0.5, 0.25, 0.15, 0.1])
    support, drifts, diffusions = ONE_STATE[kind]
    drift, diffusion = str(rng.choice(drifts)), str(rng.choice(diffusions))
    plain, extra = Equation(("x",), (drift,), ((diffusion,),), support), rng.random()
    if kind == "free" and extra < 0.15:
        return _with_hidden_volatility(rng)
    return plain._replace(noise=kind in ("free", "unreachable") and extra > 0.85)


def draw_params(equation: Equation, rng: np.random.Generator) -> dict[str, float]:
    params = {name: rng.uniform(*PARAMETERS[name][1]) for name in equation.names}
    return params | {name: rng.uniform(0.08, 0.2) for name in equation.noises}


def _with_hidden_volatility(rng: np.random.Generator) -> Equation:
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
    return Equation(tuple(rows), drift, diffusion, noise=noise, columns=len(observed))

"""Draws equations, parameters and clocks. Nothing here calls the library's numerical code."""

import re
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


class Equation(NamedTuple):
    """An equation whose first state, x, is observed. Any others are hidden."""

    states: tuple[str, ...]
    drift: tuple[str, ...]
    diffusion: tuple[tuple[str, ...], ...]
    support: tuple[float, float] = LINE
    noise: bool = False

    def __str__(self) -> str:
        rows = zip(self.states, self.drift, self.diffusion, strict=True)
        parts = [f"d{x} = ({a}) dt + ({', '.join(b)}) dW" for x, a, b in rows]
        return "; ".join(parts) + f"; x in {self.support}" + " with noise" * self.noise

    @property
    def names(self) -> list[str]:
        words = set(re.findall(r"\w+", str((self.drift, self.diffusion))))
        return [name for name in PARAMETERS if name in words]

    def declare(self) -> type[SDEModel]:
        body = {"states": self.states, "drift": self.drift, "diffusion": self.diffusion}
        body["parameters"] = {name: PARAMETERS[name][0] for name in self.names}
        return type("Drawn", (SDEModel,), body | {"support": {"x": self.support}})

    def rewritten(self, unit: int, offset: int, time_unit: int) -> "Equation":
        """Give the same model for ``unit * x + offset``, with time multiplied by ``time_unit``.

        Each hidden state is replaced by its sum with the state before it.
        """
        old, drift = {"t": f"(t / {time_unit})", "x": f"((x - {offset}) / {unit})"}, self.drift
        for before, state in zip(self.states, self.states[1:], strict=False):
            old[state] = f"({state} - {old[before]})"

        def combine(texts: tuple[str, ...], divisor: str) -> tuple[str, ...]:
            first, *others = (re.sub(r"\w+", lambda w: old.get(w[0], w[0]), text) for text in texts)
            sums = [f"{a} + ({b})" for a, b in zip([first, *others], others, strict=False)]
            return tuple(f"({text}) / {divisor}" for text in [f"{unit} * ({first})", *sums])

        columns = [combine(c, f"sqrt({time_unit})") for c in zip(*self.diffusion, strict=True)]
        low, high = (unit * end + offset for end in self.support)
        diffusion = tuple(zip(*columns, strict=True))
        return self._replace(
            drift=combine(drift, str(time_unit)), diffusion=diffusion, support=(low, high)
        )


def draw_equation(rng: np.random.Generator) -> Equation:
    """Draw one exactly observed state of any kind, or a linear system that is seen in part."""
    if rng.random() < 0.6:
        kind = rng.choice(list(ONE_STATE), p=[0.5, 0.25, 0.15, 0.1])
        support, drifts, diffusions = ONE_STATE[kind]
        return Equation(
            ("x",), (str(rng.choice(drifts)),), ((str(rng.choice(diffusions)),),), support
        )

    hidden = {}
    if rng.random() < 0.9:
        hidden = dict(HIDDEN[rng.choice(list(HIDDEN))])
    if rng.random() < 0.25:
        hidden |= HIDDEN["noiseless"]
    own = str(rng.choice(["k * (m - x)", "-k * x", "0"] if hidden else ["k * (m - x)", "m"]))
    if own == "k * (m - x)" and hidden.get("u", ("",))[0] in ("0", "v", "g * u"):
        own = "-k * x"  # A level is not identified beside a hidden state that may sit anywhere.
    pushes = [name for name in hidden if name in "ud"]
    rows = {"x": (" + ".join([own, *pushes]), "s")} | hidden
    noisy = [name for name, (_, spread) in rows.items() if spread != "0"]
    diffusion = tuple(
        tuple(spread if name == source else "0" for source in noisy)
        for name, (_, spread) in rows.items()
    )
    noise = not hidden or bool(rng.random() < 0.5)
    return Equation(tuple(rows), tuple(a for a, _ in rows.values()), diffusion, noise=noise)


def draw_params(equation: Equation, rng: np.random.Generator) -> dict[str, float]:
    params = {name: rng.uniform(*PARAMETERS[name][1]) for name in equation.names}
    return params | ({"noise_x": rng.uniform(0.08, 0.2)} if equation.noise else {})


def draw_clock(rng: np.random.Generator, rows: int) -> tuple[str, float | np.ndarray, np.ndarray]:
    """Draw the kind of clock, its ``dt``, and a mark on the rows that are missing."""
    kind, step = rng.choice(["regular", "irregular", "gappy"]), rng.choice([0.05, 0.1, 0.2])
    is_missing = (rng.random(rows) < 0.15) & (kind == "gappy")
    is_missing[[0, -1]] = False
    dt = step * rng.uniform(0.2, 1.8, rows - 1) if kind == "irregular" else float(step)
    return str(kind), dt, is_missing

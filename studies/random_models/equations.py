"""A drawn equation, and its other writing. Nothing here calls the library's numerical code."""

import re
from itertools import pairwise
from math import inf
from typing import NamedTuple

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
    "dose": ((0, inf), (4.0, 8.0)),
    "level": ((-inf, inf), (-0.5, 0.5)),
    "load": ((-inf, inf), (0.4, 0.7)),
    "often": ((0, inf), (0.8, 1.6)),
    "leap": ((0, inf), (0.6, 1.0)),
    **dict.fromkeys(("e1", "e2", "e3"), ((0, inf), (0.08, 0.2))),
}
LINE = (-inf, inf)


class Normal(NamedTuple):
    """The law of a column or of a state's start, as text. With no ``sd`` it is just its mean."""

    mean: str
    sd: str = "0"

    def __str__(self) -> str:
        return self.mean if self.sd == "0" else f"Normal({self.mean}, {self.sd})"


class Equation(NamedTuple):
    """An equation, with how it starts and how it is seen.

    Attributes
    ----------
    support, hidden_support
        Those of the first state, x, and of a volatility h.
    direct
        How many of the first states are the data's columns, unless there are ``observations``.
    initial
        One word for all states, or a law or None for each, or None for the default.
    """

    states: tuple[str, ...]
    drift: tuple[str, ...]
    diffusion: tuple[tuple[str, ...], ...]
    support: tuple[float, float] = LINE
    noise: bool = False
    direct: int = 1
    hidden_support: tuple[float, float] = LINE
    observations: tuple[Normal, ...] = ()
    initial: str | tuple[Normal | None, ...] | None = None

    def __str__(self) -> str:
        rows = zip(self.states, self.drift, self.diffusion, strict=True)
        parts = [f"d{x} = ({a}) dt + ({', '.join(b)}) dW" for x, a, b in rows]
        seen = " and ".join(map(str, self.observations or self.observed))
        parts += [f"x in {self.support}", f"{seen} observed{' with noise' if self.noise else ''}"]
        if self.initial:
            parts.append(f"initial {self._declared_initial}")
        return "; ".join(parts)

    @property
    def names(self) -> list[str]:
        texts = self.drift, self.diffusion, self.observations, self.initial
        words = set(re.findall(r"\w+", str(texts)))
        return [name for name in PARAMETERS if name in words]

    @property
    def observed(self) -> tuple[str, ...]:
        """The names of the data's columns."""
        return ("y1", "y2", "y3")[: len(self.observations)] or self.states[: self.direct]

    @property
    def columns(self) -> int:
        return len(self.observed)

    @property
    def noises(self) -> list[str]:
        return [f"noise_{state}" for state in self.observed] if self.noise else []

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        bounded = {"x": self.support, "h": self.hidden_support}
        return {state: bounded.get(state, LINE) for state in self.states}

    @property
    def given(self) -> dict[str, Normal]:
        """The states that have a law or a value of their own at the first row."""
        laws = self.initial if isinstance(self.initial, tuple) else ()
        return {state: law for state, law in zip(self.states, laws, strict=False) if law}

    @property
    def counts_first_row(self) -> bool:
        return self.initial == "stationary" or len(self.given) == len(self.states)

    @property
    def is_linear_system(self) -> bool:
        return len(self.states) > 1 and "h" not in self.states

    @property
    def is_filtered(self) -> bool:
        return self.noise or len(self.states) > self.direct or bool(self.observations)

    @property
    def _declared_initial(self) -> str | dict[str, str] | None:
        return {state: str(law) for state, law in self.given.items()} or self.initial

    def declare(self) -> type[SDEModel]:
        body = {"states": self.states, "drift": self.drift, "diffusion": self.diffusion}
        body |= {"support": self.supports, "initial": self._declared_initial}
        body["parameters"] = {name: PARAMETERS[name][0] for name in self.names}
        if self.observations:
            body["observations"] = dict(
                zip(self.observed, map(str, self.observations), strict=True)
            )
        return type("Drawn", (SDEModel,), body)

    def rewritten(self, unit: int, offset: int, time_unit: int, is_dated: bool) -> "Equation":
        """Give the same model for ``unit * x + offset``, with time multiplied by ``time_unit``.

        A hidden state is replaced by its sum with the state before it. A volatility, or a state
        with a start of its own, is doubled instead. With dates, ``t`` is the year in any unit.
        """
        is_mixed = self.is_linear_system and not self.given
        old = {"t": "t" if is_dated else f"(t / {time_unit})"}
        old |= {state: f"(({state} - {offset}) / {unit})" for state in self.states[: self.direct]}
        for before, state in pairwise(self.states):
            old.setdefault(state, f"({state} - {old[before]})" if is_mixed else f"({state} / 2)")

        def in_new_states(text: str) -> str:
            return re.sub(r"\w+", lambda word: old.get(word[0], word[0]), text)

        def combine(texts: tuple[str, ...], divisor: str) -> tuple[str, ...]:
            own = [in_new_states(text) for text in texts]
            new = [f"{unit} * ({text})" for text in own[: self.direct]]
            for i in range(self.direct, len(own)):
                new.append(f"{own[i - 1]} + ({own[i]})" if is_mixed else f"2 * ({own[i]})")
            return tuple(f"({text}) / {divisor}" for text in new)

        def moved(law: Normal | None, factor: int, shift: int) -> Normal | None:
            if law is None:
                return None
            sd = law.sd if law.sd == "0" else f"{factor} * ({law.sd})"
            return Normal(f"{factor} * ({in_new_states(law.mean)}) + {shift}", sd)

        initial = self.initial
        if self.given:
            seen, hidden = initial[: self.direct], initial[self.direct :]
            initial = (*(moved(x, unit, offset) for x in seen), *(moved(x, 2, 0) for x in hidden))
        columns = [combine(c, f"sqrt({time_unit})") for c in zip(*self.diffusion, strict=True)]
        return self._replace(
            drift=combine(self.drift, str(time_unit)),
            diffusion=tuple(zip(*columns, strict=True)),
            support=tuple(unit * end + offset for end in self.support),
            observations=tuple(moved(law, unit, offset) for law in self.observations),
            initial=initial,
        )

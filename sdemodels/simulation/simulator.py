"""Chooses a scheme for an equation, and draws paths with it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from sdemodels.equation import Equation, Timing, form_of, transition_kernel
from sdemodels.kernels.driver import BLOCK
from sdemodels.simulation import schemes, stepping

SCHEMES = ("auto", "exact", "milstein", "euler")
#: Adaptive substeps in each step, at least, when the coefficients depend on time.
TIMED_SUBSTEPS = 16


class Simulator(NamedTuple):
    """An equation at given parameters, with the scheme that draws its paths."""

    equation: Equation
    params: np.ndarray
    scheme: str
    substeps: int

    @classmethod
    def choose(
        cls,
        equation: Equation,
        params: np.ndarray,
        scheme: str = "auto",
        substeps: int | None = None,
        *,
        coupled: bool = False,
    ) -> Simulator:
        """``coupled`` says that the user's normal shocks will drive the paths."""
        if scheme not in SCHEMES:
            raise ValueError(f"Unknown scheme {scheme!r}. Choose from {', '.join(SCHEMES)}.")
        form = form_of(equation)
        law = form.law
        if law == "cir":
            spread, power = (form.evaluate(form.law_terms[n], params) for n in ("spread", "power"))
            law = law if spread > 0 and abs(power) > 1e-6 else None
        if scheme == "exact" and (not law or (coupled and law == "cir")):
            reason = "draws from a chi-square, not from shocks" if law else "is not known"
            raise ValueError(
                f"The exact law of {'; '.join(equation.lines())} {reason}. Use scheme='auto' or "
                "'milstein'."
            )
        if scheme == "auto":
            scheme = "exact" if law else "adaptive"
            if coupled and law in (None, "cir"):
                scheme = "milstein"
        least = TIMED_SUBSTEPS if scheme == "adaptive" and equation.timed else 1
        return cls(equation, params, scheme, substeps or least)

    def fill(
        self,
        paths: np.ndarray,
        timing: Timing,
        rng: np.random.Generator,
        shocks: np.ndarray | None = None,
    ) -> None:
        """Fill ``paths``, of shape (times, states, repetitions), from its first row."""
        equation, form = self.equation, form_of(self.equation)
        steps = np.full(timing.n, timing.steps)
        if self.scheme == "exact" and form.law == "cir":
            self._square_root(paths, steps, rng)
            return

        if self.scheme == "adaptive":
            kernel = transition_kernel(schemes.adaptive, equation, False)
            run, last = stepping.wander, equation.support[0]
        else:
            if self.scheme == "exact":
                kernel = transition_kernel(schemes.gaussian, equation, True)
            else:
                kernel = transition_kernel(
                    schemes.taylor, equation, True, self.scheme == "milstein"
                )
            none = np.empty((0, self.sources, 0))
            run = stepping.march
            last = (none if shocks is None else shocks,)
        arguments = timing.arguments(form.working(self.params))
        work = np.empty((4, BLOCK * (len(equation.states) + self.sources + 2)))
        times = np.empty(0) if timing.times is None else timing.times
        job = kernel.address, arguments, kernel.buffer(), work
        run(*job, steps, times, self.substeps, rng, paths, *last)

    @property
    def sources(self) -> int:
        """The standard normals that one substep takes."""
        return len(self.equation.states if self.scheme == "exact" else self.equation.diffusion[0])

    def _square_root(self, paths: np.ndarray, steps: np.ndarray, rng: np.random.Generator) -> None:
        form = form_of(self.equation)
        law = {
            name: float(form.evaluate(text, self.params)) for name, text in form.law_terms.items()
        }
        scales = law["spread"] / 2 * steps * special.exprel(law["slope"] * steps)
        start, plain = paths[0].copy(), law["power"] == 1 and law["origin"] == 0
        with np.errstate(all="ignore"):
            paths[0] = (start - law["origin"]) ** law["power"]
            shape = 2 * law["level"] / law["spread"]
            stepping.square_root(np.exp(law["slope"] * steps), scales, shape, rng, paths)
            if not plain:
                paths[:] = law["origin"] + paths ** (1 / law["power"])
        paths[0] = start

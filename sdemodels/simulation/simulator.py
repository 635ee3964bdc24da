"""Chooses a scheme for an equation, and draws paths with it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from sdemodels.equation import Equation, Timing, form_of, transition_kernel
from sdemodels.equation.form import complex_step
from sdemodels.exceptions import read_count
from sdemodels.kernels.driver import BLOCK
from sdemodels.simulation import schemes, stepping
from sdemodels.simulation.origins import Origin

SCHEMES = ("auto", "exact", "milstein", "euler")
#: Adaptive substeps in each step, at least, when the coefficients depend on time.
TIMED_SUBSTEPS = 16
#: The fewest and the most substeps that "auto" takes for several states.
MATCHED_SUBSTEPS = 8, 1000


class Simulator(NamedTuple):
    """An equation at given parameters, with the scheme that draws its paths."""

    equation: Equation
    params: np.ndarray
    scheme: str
    substeps: int
    #: Whether the scheme may choose more substeps.
    refines: bool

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
        if law == "cir" and scheme in ("auto", "exact"):
            terms = form.law_values(params, dict.fromkeys(equation.covariates, 0.0))
            law = law if terms["spread"] > 0 and abs(terms["power"]) > 1e-6 else None
            law = None if "_z" in form.law_terms["power"] else law
        if scheme == "exact" and (not law or (coupled and law == "cir")):
            reason = "draws from a chi-square, not from shocks" if law else "is not known"
            raise ValueError(
                f"The exact law of {equation} {reason}. Use scheme='auto' or 'milstein'."
            )
        substeps = None if substeps is None else read_count("substeps", substeps)
        if scheme == "auto":
            scheme = "exact" if law else "adaptive" if len(equation.states) == 1 else "matched"
            if coupled and law in (None, "cir") and scheme != "matched":
                scheme = "milstein"
        least = TIMED_SUBSTEPS if scheme in ("adaptive", "matched") and equation.timed else 1
        return cls(equation, params, scheme, substeps or least, not substeps and not coupled)

    @property
    def sources(self) -> int:
        """The standard normals that one substep takes."""
        own = self.scheme in ("exact", "matched")
        return len(self.equation.states if own else self.equation.diffusion[0])

    def draw(
        self,
        paths: np.ndarray,
        timing: Timing,
        origin: Origin,
        replicates: range,
        rng: np.random.Generator,
        shocks: np.ndarray | None = None,
    ) -> None:
        """Fill ``paths``, of shape (rows, states, repetitions), with the equation's own states.

        Observed states get their measurement noise, except in a first row that was given exactly.
        """
        equation, used = self.equation, 0
        for group, (rows, own) in enumerate(timing.pieces()):
            paths[rows.start] = origin.draw(equation, group, replicates, rng)
            self._fill(paths[rows], own, rng, None if shocks is None else shocks[used:])
            used += own.n * self.substeps
        noisy = paths[int(origin.cov is None) :]
        for i, sd in equation.noise(self.params).items():
            noisy[:, i] += sd * rng.standard_normal(noisy[:, i].shape)

    def _fill(
        self, paths: np.ndarray, timing: Timing, rng: np.random.Generator, shocks: np.ndarray | None
    ) -> None:
        equation, form = self.equation, form_of(self.equation)
        steps, lines = np.full(timing.n, timing.steps), timing.inputs[not timing.regular :]
        if self.scheme == "exact" and form.law == "cir":
            self._square_root(paths, steps, lines, rng)
            return

        last: tuple = (np.empty((0, self.sources, 0)) if shocks is None else shocks,)
        run, substeps = stepping.march, self.substeps
        if self.scheme == "adaptive":
            kernel = transition_kernel(schemes.adaptive, equation, False)
            run, last = stepping.wander, equation.support[0]
        elif self.scheme in ("euler", "milstein"):
            kernel = transition_kernel(schemes.taylor, equation, True, self.scheme == "milstein")
        elif self.scheme == "exact":
            kernel = transition_kernel(schemes.gaussian, equation, True)
        else:
            kernel = transition_kernel(schemes.matched, equation, True)
            if self.refines:
                substeps = max(substeps, self._enough(paths[0, :, 0], steps.max(initial=0)))
        work = np.empty((4, BLOCK * (len(equation.states) + self.sources + len(lines) + 2)))
        job = kernel.address, timing.arguments(form.working(self.params)), kernel.buffer(), work
        run(*job, steps, lines, int(equation.timed), substeps, rng, paths, *last)

    def _enough(self, start: np.ndarray, step: float) -> int:
        """Substeps for several states, from how fast the drifts change where the path begins."""
        equation, form = self.equation, form_of(self.equation)
        values = dict.fromkeys(("t", *equation.covariates), 0.0)
        values |= dict(zip(equation.states, start, strict=True))

        def rate(name: str, text: str) -> float:
            return complex_step(
                lambda x: form.evaluate(text, self.params, values | {name: x}), values[name]
            )

        fastest = np.abs(list(map(rate, equation.states, equation.drift))).max()
        return int(np.clip(np.nan_to_num(fastest * step / schemes.STRAIN), *MATCHED_SUBSTEPS))

    def _square_root(
        self, paths: np.ndarray, steps: np.ndarray, covariates: np.ndarray, rng: np.random.Generator
    ) -> None:
        values = dict(zip(self.equation.covariates, covariates, strict=True))
        law, start = form_of(self.equation).law_values(self.params, values), paths[0].copy()
        scales = law["spread"] / 2 * steps * special.exprel(law["slope"] * steps)
        with np.errstate(all="ignore"):
            paths[0] = (start - law["origin"]) ** law["power"]
            shapes = np.full(len(steps), 2 * law["level"] / law["spread"])
            stepping.square_root(np.exp(law["slope"] * steps), scales, shapes, rng, paths)
            if law["power"] != 1 or law["origin"] != 0:
                paths[:] = law["origin"] + paths ** (1 / law["power"])
        paths[0] = start

"""The formulas of a filter: its first belief, the prediction over a step, and the update.

A belief is a mean and a covariance. The same step serves hidden states, missing entries and
measurement noise; for a linear equation it is Kalman's. When every state is observed exactly there
is no belief to carry, and it is the plain QML density.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sdemodels.approx.moments import affine_flow, integrate
from sdemodels.approx.stationary import stationary_law
from sdemodels.equation import Equation, form_of
from sdemodels.kernels import sym
from sdemodels.kernels.driver import Kernel
from sdemodels.kernels.matrices import TINY, named, symmetric, upper
from sdemodels.kernels.scan import Layout, Scan

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.equation.symbolic import SDE


class Posterior(NamedTuple):
    """A belief after a row, which gave it the density ``factor * exp(exponent)``.

    ``forecast`` is each state's predicted mean, variance and distribution function at the row.
    """

    factor: Expr
    exponent: Expr
    mean: Matrix
    cov: Matrix
    forecast: list[Expr]


class Frame:
    """The symbols of one step of a scan, in the order of its ``Layout``."""

    def __init__(self, sde: SDE, layout: Layout) -> None:
        self.sde, self.size, self.unsure = sde, layout.series, sde.equation.uncertain
        self.smoothing = layout.extras > 0

        def symbols(name: str, count: int) -> list[Expr]:
            return [sym.Dummy(name, real=True) for _ in range(count)]

        self.coefficients = [symbols("flow", layout.coefficients) for _ in range(self.size + 1)]
        state = symbols("belief", layout.state)
        self.vague, self.ends = sym.Dummy("vague"), symbols("end", self.size)
        self.present, self.basis = symbols("present", self.size), symbols("basis", self.size + 1)
        self.duals = [*sde.working, *(s for row in self.coefficients for s in row), *state]
        self.params = [*self.duals, sde.dt, sym.RESOLUTION, self.vague, *sde.starts, *self.ends]
        self.params += [*self.present, *self.basis, *sde.inputs]

        self.mean, self.cov = sym.Matrix(sde.starts), sym.zeros(self.size)
        inner = symmetric(state[len(self.unsure) :], len(self.unsure))
        for a, i in enumerate(self.unsure):
            self.mean[i] = state[a]
            for b, j in enumerate(self.unsure):
                self.cov[i, j] = inner[a, b]

    def pack(self, mean: Matrix, cov: Matrix) -> list[Expr]:
        unsure = list(self.unsure)
        return [mean[i] for i in unsure] + upper(cov.extract(unsure, unsure))

    def inside(self, mean: Matrix, cov: Matrix) -> Matrix:
        """The mean, kept within the support. A linear update knows nothing of it."""
        kept = mean.copy()
        for i in self.unsure if not cov.is_zero_matrix else ():
            low, high = self.sde.equation.support[i]
            margin = sym.sqrt(abs(cov[i, i]) + TINY) / 20
            kept[i] = sym.Max(kept[i], low + margin) if math.isfinite(low) else kept[i]
            kept[i] = sym.Min(kept[i], high - margin) if math.isfinite(high) else kept[i]
        return named("inside", kept)

    def advance(self, mean: Matrix, cov: Matrix, nodes: int) -> Posterior:
        """Predict from a Gaussian belief, and condition on the row."""
        return self.condition(*self.predict(mean, cov, nodes))

    def predict(self, mean: Matrix, cov: Matrix, nodes: int) -> tuple[Matrix, Matrix]:
        """The mean and covariance at the end of the step.

        For smoothing, the uncertain states of the row before are appended to the belief.
        """
        if form_of(self.sde.equation).affine:
            ahead, spread, flow = self._predict_affine(mean, cov)
        else:
            ahead, spread, flow = integrate(self.sde, self.inside(mean, cov), cov, nodes)
        if self.smoothing and (unsure := list(self.unsure)):
            cross = named("cross", flow * cov[:, unsure])
            ahead = ahead.col_join(mean[unsure, :])
            spread = spread.row_join(cross).col_join(cross.T.row_join(cov[unsure, unsure]))
        return ahead, spread

    def _predict_affine(self, mean: Matrix, cov: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        sde, size = self.sde, self.size
        # Entries that are zero by the equation's form are left out.
        flow, spread = sym.zeros(size), symmetric(self.coefficients[0][size:], size)
        inside = self.inside(mean, cov)
        for j, column in enumerate(self.coefficients[1:]):
            moved = [i for i in range(size) if j in sde.drivers[i]]
            for i in moved:
                flow[i, j] = column[i]
            if sde.covariance.has(*(sde.starts[i] for i in moved)):
                spread += symmetric(column[size:], size) * inside[j]
        ahead = named("ahead", sym.Matrix(self.coefficients[0][:size]) + flow * mean)
        return ahead, symmetric(upper(named("carried", flow * cov) * flow.T + spread), size), flow

    def condition(self, mean: Matrix, cov: Matrix) -> Posterior:
        """Condition on the observed entries of the row, one at a time."""
        equation, factor, exponent, forecast = self.sde.equation, 1, 0, []
        totals = [cov[i, i] + self.sde.noise[i] for i in range(self.size)]
        for i, total in enumerate(totals):
            z = (self.ends[i] - mean[i]) / sym.sqrt(2 * total)
            forecast += [mean[i], total, sym.erfc(-z) / 2]
        for i in sorted(equation.columns):
            error = sym.step("error", self.ends[i] - mean[i])
            total = sym.step("total", cov[i, i] + self.sde.noise[i])
            if i != min(equation.columns):  # a singular covariance has no density
                total = sym.step("total", sym.where(total > 1e-12 * totals[i], total, sym.nan))
            root = sym.step("root", 1 / sym.sqrt(total))
            scale, precision = root / math.sqrt(2 * math.pi), root**2
            if i in equation.gaps:
                there = self.present[i] > 0
                scale, precision = sym.where(there, scale, 1), sym.where(there, precision, 0)
            precision = sym.step("precision", precision)
            gain = named("gain", cov[:, i] * precision)
            mean = named("mean", mean + gain * error)
            # A diffuse variance would swamp a subtraction, so its own row is scaled instead.
            left = self.sde.noise[i] * precision
            left = sym.where(there, left, 1) if i in equation.gaps else left
            own, cov = cov[:, i] * sym.step("left", left), cov - gain * cov[i, :]
            cov[:, i], cov[i, :] = own, own.T
            cov = symmetric(upper(cov), len(mean))
            factor, exponent = factor * scale, exponent - error**2 * precision / 2
        return Posterior(
            sym.step("factor", factor), sym.step("exponent", exponent), mean, cov, forecast
        )


def _begin(frame: Frame, _: Any) -> list[Expr]:
    first = frame.condition(*stationary_law(frame.sde, frame.ends, frame.present, frame.vague))
    return frame.pack(first.mean, first.cov)


def _flow(frame: Frame, _: Any) -> list[Expr]:
    mean, cov = affine_flow(frame.sde, sym.Matrix(frame.basis[1:]), frame.basis[0])
    return [*mean, *upper(cov)]


def _step(frame: Frame, approx: Any) -> list[Expr]:
    """The log density and the next belief. For smoothing: the forecast, the belief before the row,
    and the joint belief after it of the uncertain states at both of its ends.
    """
    after: Posterior = approx.filter(frame)
    outputs = [sym.log(after.factor) + after.exponent, *frame.pack(after.mean, after.cov)]
    if frame.smoothing:
        both = [*frame.unsure, *range(frame.size, len(after.mean))]
        outputs += [*after.forecast, *frame.pack(frame.mean, frame.cov)]
        outputs += [after.mean[i] for i in both] + upper(after.cov.extract(both, both))
    return outputs


def needs_filter(equation: Equation) -> bool:
    return len(equation.states) > 1 or bool(equation.uncertain)


@lru_cache(maxsize=256)
def filter_kernel(
    equation: Equation, approx: Any, regular: bool, grouped: bool, *, smoothing: bool = False
) -> Scan:
    """The log density with its score, or with what smoothing and residuals need."""
    size, unsure, p = len(equation.states), len(equation.uncertain), len(equation.names)

    def moments(count: int) -> int:
        return count * (count + 3) // 2

    affine, inputs = form_of(equation).affine, equation.timed + len(equation.covariates)
    extras = 3 * size + moments(unsure) + moments(2 * unsure) if smoothing else 0
    lanes = 1 if smoothing else -(-p // 4) * 4
    layout = Layout(p, size, moments(size) * affine, moments(unsure), inputs, lanes, extras)

    abreast = affine and regular and not (unsure or inputs or smoothing)

    def part(formula: Callable, option: Any = None, block: bool = False) -> Kernel:
        def source() -> tuple[str, int, int]:
            from sdemodels.equation.symbolic import symbolic
            from sdemodels.kernels.generate import generate, generate_dual

            frame = Frame(sde := symbolic(equation), layout)
            outputs, duals = formula(frame, option), [] if smoothing else frame.duals
            if not block:
                return generate_dual(outputs, frame.params, duals, lanes, sde.substitutions)
            return generate(
                outputs, params=duals, starts=sde.starts, ends=frame.ends, slopes=duals[p:],
                substitutions={},
            )  # fmt: skip

        return Kernel.cached((formula.__name__, equation, layout, option, block), source)

    parts = [part(_begin) if unsure else None, part(_flow) if affine else None]
    parts.append(part(_step, approx, abreast))
    return Scan.join(parts, layout, regular=regular, grouped=grouped, abreast=abreast)

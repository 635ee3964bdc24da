"""The interface of a strategy for the transition density."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from sdemodels.approx.moments import conditional_moments
from sdemodels.equation import Equation, form_of
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import named

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE


class TransitionApprox:
    """A way to compute the density of one transition.

    A strategy is one method from SymPy expressions to a SymPy expression. It is compiled,
    vectorised and differentiated exactly, and works with every model.

    Examples
    --------
    >>> import sympy
    >>> from sdemodels import TransitionApprox, Vasicek
    >>> class Laplace(TransitionApprox):
    ...     def logpdf(self, sde, x, y, dt):
    ...         scale = sde.diffusion * sympy.sqrt(dt / 2)
    ...         return -sympy.log(2 * scale) - abs(y - x - sde.drift * dt) / scale
    >>> print(Vasicek(dt=2.0, approx=Laplace()).logpdf([0.0, 0.0, 0.5], y=1.0, x=0.0))
    -2.0
    """

    #: Whether it is defined only where the mean of -dt drift' is at most 1.
    short_steps: ClassVar[bool] = False
    #: Whether it may give the likelihood false maxima where transitions are far from Gaussian.
    rugged: ClassVar[bool] = True
    #: Whether it is the normal law with its own ``moments``.
    normal: ClassVar[bool] = False
    #: Whether it is the true density, to within an error that a fit checks.
    true: ClassVar[bool] = False
    #: Roughly how many times longer a fit takes than with a plain formula.
    cost: ClassVar[int] = 1
    #: Whether it is a series for the true density, with a ``remainder``.
    series: ClassVar[bool] = False
    #: Whether it has a ``filter``, which then serves several states and uncertain ones.
    filters: ClassVar[bool] = False
    #: A numerical scheme is fine enough once refining it moves the log-likelihood less than this,
    #: and the estimates less than a quarter of this in standard errors.
    tolerance: ClassVar[float] = 1e-4

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        """The log density of moving from ``x`` to ``y`` in the time ``dt``.

        ``sde.drift``, ``sde.diffusion`` and ``sde.variance`` are expressions in ``x``, and
        ``sde.generator(f)`` applies the equation's generator.
        """
        raise NotImplementedError(f"{type(self).__name__} must define logpdf(sde, x, y, dt).")

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        """The mean and variance behind fitted values and residuals; by default the true ones."""
        return conditional_moments(sde, nodes=7)

    def remainder(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> tuple[Expr, Expr]:
        """For a series: the ratio of successive terms, and the size of the first one left out."""
        raise NotImplementedError

    def check(self, equation: Equation) -> None:
        """Raise a ValueError if the strategy does not suit the equation."""

    def resolutions(self, equation: Equation) -> tuple[int, ...]:
        """The settings of a numerical scheme, from coarse to fine. A formula has only one."""
        return (0,)

    @property
    def name(self) -> str:
        """What the summary calls it."""
        return type(self).__name__

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def normal_logpdf(y: Expr, mean: Expr, variance: Expr) -> Expr:
    """Of a number, or of a vector with a covariance matrix."""
    if getattr(y, "is_Matrix", False):
        error, rest, total = named("error", y - mean), named("cov", variance), 0
        for i in range(len(y)):  # each entry given those before it
            pivot = sym.where(rest[i, i] > 1e-12 * variance[i, i], rest[i, i], sym.nan)
            total += normal_logpdf(error[i], 0, pivot if i else rest[i, i])
            gain = named("gain", rest[:, i] / rest[i, i])
            error, rest = (
                named("error", error - gain * error[i]),
                named("cov", rest - gain * rest[i, :]),
            )
        return total
    variance, error = sym.step("variance", variance), sym.step("error", y - mean)
    return -(sym.log(2 * sym.pi) + sym.log(variance) + error**2 / variance) / 2


def require_one_state(approx: TransitionApprox, equation: Equation) -> None:
    if len(equation.states) > 1:
        raise ValueError(
            f"approx='{approx.name}' is for equations with one state, and this one has "
            f"{len(equation.states)}. Use 'qml', 'euler' or 'auto'."
        )


def require_law(approx: TransitionApprox, equation: Equation, kind: str, form: str) -> None:
    if form_of(equation).law != kind:
        raise ValueError(
            f"{type(approx).__name__} needs {form}, but the equation is "
            f"{equation}. Use approx='auto'."
        )


def require_between(name: str, value: object, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")

"""Whether a model suits the grid, and the parts of its equation that the grid computes with."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sdemodels.kernels import sym
from sdemodels.kernels.cache import recall
from sdemodels.specification import ModelSpec
from sdemodels.specification.law_text import EXACT
from sdemodels.specification.text import parse

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE

#: The name of an observed value, in the text of the state that it implies.
SEEN = "_seen"


class Unsuitable(ValueError):
    """The grid cannot take this model. The message follows the words "approx='grid'"."""


class Motion(NamedTuple):
    """The uncertain state's own equation. Its diffusion is scale (state - boundary)^exponent.

    Where its coordinate of unit diffusion ends, it may resemble a Bessel process of some
    ``dimension``: a square-root state does at its boundary, and a 3/2 state at infinity. A
    diffusion that is no power has a ``shape`` in its place: a text, and its first two derivatives.
    """

    drift: str
    drift_slope: str
    scale: str
    exponent: str
    dimension: str
    shape: list[str]


class Link(NamedTuple):
    """How an observed state x depends on a hidden h, with dz = dx / unit(x).

    z has the drift own(x) + pull(h) + the sum of factors(x) terms(h). Its noise is loading(h) times
    the hidden state's, and an independent part with the variance spread(h). Slopes are by h for the
    loading, and by z for the others.
    """

    unit: str
    own: str
    own_slope: str
    pull: str
    loading: str
    loading_slope: str
    spread: str
    terms: list[str]
    factors: list[str]
    factor_slopes: list[str]
    #: Whether the spread is proportional to the hidden state's own variance.
    is_proportional: bool


class Sight(NamedTuple):
    """The slope of a column's mean by the state, and the state whose mean is ``SEEN``, if known."""

    slope: str
    implied: str | None
    #: Whether that slope is known never to vanish, unless a factor that is free of the state does.
    is_monotone: bool


class Form(NamedTuple):
    """The position of the uncertain ``state``, with a ``link`` or else a sight for each column."""

    state: int
    motion: Motion
    link: Link | None
    sights: tuple[Sight, ...]
    #: The texts of any jumps, and their rate if it depends on the uncertain state.
    jump_texts: tuple[str, ...] = ()
    jump_rate: str = ""
    #: Whether a hidden volatility has a linear drift that the bounds allow to stop reverting.
    may_not_revert: bool = False

    @property
    def in_tables(self) -> frozenset[str]:
        """The variables on which the moves between nodes depend."""
        texts, link = [self.motion.drift, self.motion.scale, *self.jump_texts], self.link
        if link:
            texts += [link.pull, link.loading, link.spread, *link.terms]
        return frozenset().union(*(parse(text).names for text in texts))


@lru_cache(maxsize=256)
def form_of(spec: ModelSpec) -> Form:
    """Analyse a model, or read the analysis from the disk cache."""
    state = _uncertain_state(spec)
    parameters = spec.parameters.without_added_noises
    means = [measurement.mean or "" for measurement in spec.measurements]

    def analyse() -> dict[str, Any]:
        from sdemodels.specification.symbolic import symbolic

        sde = symbolic(parameters, spec.dynamics)
        try:
            motion = _motion(sde, state)
            if len(spec.states) == 2:
                facts = {"motion": motion, "link": _link(sde, state), "sights": []}
                return facts | {"may_not_revert": _may_not_revert(sde, spec, state)}
        except Unsuitable as reason:
            return {"refusal": str(reason)}
        return {"motion": motion, "link": None, "sights": [_sight(sde, mean) for mean in means]}

    key = "grid form", parameters, spec.dynamics, state, means, spec.initial.stationary
    facts = recall(key, analyse)
    if "refusal" in facts:
        raise Unsuitable(facts["refusal"])
    sights = tuple(Sight(*sight) for sight in facts["sights"])
    form = Form(state, Motion(*facts["motion"]), facts["link"] and Link(*facts["link"]), sights)
    form = form._replace(may_not_revert=facts.get("may_not_revert", False))
    return _with_jumps(spec, form) if spec.dynamics.jumps else form


def _with_jumps(spec: ModelSpec, form: Form) -> Form:
    (source, *others), link = spec.dynamics.jumps, form.link
    if link is None or others:
        raise Unsuitable("takes one source of jumps, and only beside a hidden volatility")
    hidden, seen = spec.states[form.state], spec.states[1 - form.state]
    own, observed = source.sizes[form.state], source.sizes[1 - form.state]
    if (observed and observed.name not in (EXACT, "Normal")) or (
        own and own.name not in (EXACT, "Normal", "Exponential")
    ):
        raise Unsuitable(
            f"takes normal or fixed jumps of {seen}, and exponential ones of {hidden} too"
        )
    in_rate = parse(source.rate).names
    if seen in in_rate or (own and hidden in in_rate):
        raise Unsuitable(
            f"needs a rate of jumps that is free of {seen}, and of {hidden} if it jumps"
        )
    if any(size and size.names & {hidden, seen} for size in source.sizes):
        raise Unsuitable("needs sizes of jumps that are free of the states")
    if any(seen in parse(text).names for text in (link.unit, link.own, *link.factors)):
        raise Unsuitable(f"takes jumps only if no coefficient depends on {seen}")
    return form._replace(jump_texts=source.formulas, jump_rate=source.rate * (hidden in in_rate))


def _uncertain_state(spec: ModelSpec) -> int:
    observation = spec.observation
    if not spec.uncertain:
        raise Unsuitable("is for a hidden or noisy state, and here every state is observed")
    if spec.structure.has_kinks:
        raise Unsuitable("needs smooth coefficients, and this equation has a kink")
    if any(column.maturity is not None for column in observation.columns):
        raise Unsuitable("cannot take columns with maturities")
    if any(spec.structure.walls):
        raise Unsuitable("cannot follow a reflection at a boundary")
    if len(spec.states) == 1:
        exact = [column for column in observation.columns if not column.is_noisy]
        if exact and (len(observation.columns) > 1 or exact[0].state is None):
            raise Unsuitable("needs an error in each column that is a function of the state")
        return 0
    is_pair = len(spec.states) == 2 and len(observation.columns) == 1 == len(spec.hidden)
    if not is_pair or observation.is_noisy:
        raise Unsuitable(
            "takes one state with any observations, or one hidden volatility beside one state that "
            "is observed exactly"
        )
    if observation.has_gaps and (spec.dynamics.exogenous or spec.initial.given):
        raise Unsuitable("cannot carry t, covariates or a declared start over missing rows")
    (hidden,) = spec.hidden
    if spec.initial.is_complete or hidden in spec.initial.unknown:
        raise Unsuitable(
            "needs a law for the hidden state's start, and none for the observed one's"
        )
    return hidden


def _may_not_revert(sde: SDE, spec: ModelSpec, state: int) -> bool:
    from sdemodels.specification.modes import find_modes

    hidden = sde.starts[state]
    if sde.drifts[state].diff(hidden).has(hidden):
        return False
    return state in find_modes(sde, spec.observation, spec.initial.stationary).curved


def _motion(sde: SDE, state: int) -> Motion:
    x, support = sde.starts[state], sde.dynamics.supports[state]
    drift, variance = sde.drifts[state], sde.covariance[state, state]
    if any(part.has(other) for part in (drift, variance) for other in sde.starts if other != x):
        raise Unsuitable(f"needs an equation for {x} that does not depend on the observed state")
    if variance == 0 or (support.side < 0 and not support.is_line):
        raise Unsuitable(f"needs noise in {x}, and a lower boundary if it has an upper one")
    exponent, level, is_power = sym.S.Zero, variance, support.is_line and not variance.has(x)
    if not support.is_line and not support.is_finite:
        gap = sym.Dummy("gap", positive=True)
        level = sym.factor_terms(variance.subs(x, gap + sym.Rational(repr(support.low))))
        exponent = _plain(gap * level.diff(gap) / level / 2)
        is_power = not exponent.has(gap, *sde.exogenous)
        level = level.subs(gap, 1) if is_power else level
    if not is_power:
        level, square = sym.factor_terms(variance).as_independent(x, as_Add=False)
        if square.has(*sde.exogenous):
            raise Unsuitable(f"needs a diffusion that is a function of {x} times one of the rest")
        shape = sym.sqrt(square).replace(sym.Abs, lambda inner: inner)
        texts = _texts(drift, drift.diff(x), sym.sqrt(level), sym.S.Zero)
        return Motion._make([*texts, "", _texts(shape, shape.diff(x), shape.diff(x, 2))])
    dimension = sym.nan
    if exponent == sym.S.Half:
        dimension = 4 * drift.subs(x, sym.Rational(repr(support.low))) / level
    elif exponent == 3 * sym.S.Half and drift.is_polynomial(x) and sym.degree(drift, x) <= 2:
        dimension = 4 - 2 * drift.diff(x, 2) / level
    texts = _texts(drift, drift.diff(x), sym.sqrt(level), exponent)
    texts += [""] if dimension.has(sym.nan, sym.zoo) else _texts(dimension)
    return Motion._make([*texts, []])


def _link(sde: SDE, hidden: int) -> Link:
    seen = 1 - hidden
    x, h, covariance = sde.starts[seen], sde.starts[hidden], sde.covariance
    outer, inner = _plain(covariance[seen, seen]).as_independent(h, as_Add=False)
    if not inner.has(h) or inner.has(x):
        raise Unsuitable(f"needs a diffusion of {x} that is a function of {h} times one of {x}")
    constant, squared_unit = outer.as_independent(x, as_Add=False)
    unit, variance = _plain(sym.sqrt(squared_unit)), constant * inner
    loading = _plain(covariance[seen, hidden] / unit / sym.sqrt(covariance[hidden, hidden]))
    spread = _plain(variance - loading**2)
    if loading.has(x) or spread == 0:
        raise Unsuitable(f"needs a correlation that is free of {x}, and not perfect")
    support = sde.dynamics.supports[hidden]
    own_variance = covariance[hidden, hidden]
    if (
        not support.is_line
        and not own_variance.diff(h).has(h)
        and loading.subs(h, support.low) != 0
    ):
        raise Unsuitable(f"needs the correlated noise of {x} to vanish on the boundary of {h}")

    own = pull = sym.S.Zero
    by_term: dict[Expr, Expr] = {}
    drift = sym.expand_mul(sde.drifts[seen] / unit - unit.diff(x) * variance / 2)
    for part in sym.Add.make_args(drift):
        factor, term = sym.powsimp(part).as_independent(h, as_Add=False)
        if term.has(x):
            raise Unsuitable(f"needs a drift of {x} whose terms are functions of {h} times others")
        if not term.has(h):
            own += part
        elif factor.has(x, *sde.exogenous):
            by_term[term] = by_term.get(term, 0) + factor
        else:
            pull += part
    factors = list(by_term.values())
    texts = _texts(unit, own, _plain(own.diff(x) * unit), pull, loading, loading.diff(h), spread)
    slopes = _texts(*(factor.diff(x) * unit for factor in factors))
    is_proportional = not _plain(spread / own_variance).has(h)
    return Link._make([*texts, _texts(*by_term), _texts(*factors), slopes, is_proportional])


def _sight(sde: SDE, mean: str) -> Sight:
    others = parse(mean).names - {*sde.dynamics.names, *sde.parameters, "pi"}
    expression = sde.read(mean, {name: sym.Symbol(name, real=True) for name in others})
    implied = _solve(expression, sde.x, sym.Symbol(SEEN, real=True))
    slope = expression.diff(sde.x)
    # SymPy writes the slope of tanh as a difference, whose sign it then cannot tell.
    squares = {one**2: 1 - sym.cosh(*one.args) ** -2 for one in slope.atoms(sym.tanh)}
    plain = slope.xreplace(squares)
    _, varying = sym.factor_terms(plain).as_independent(sde.x, as_Add=False)
    is_monotone = slope != 0 and bool(varying.is_positive or varying.is_negative)
    return Sight(_texts(slope)[0], None if implied is None else _texts(implied)[0], is_monotone)


def _solve(expression: Expr, x: Expr, value: Expr) -> Expr | None:
    """Undo one operation after another, if x stands in the expression only once."""
    while expression != x:
        inner = [argument for argument in expression.args if argument.has(x)]
        if len(inner) != 1:
            return None
        rest = [argument for argument in expression.args if not argument.has(x)]
        if expression.is_Add:
            value = value - sym.Add(*rest)
        elif expression.is_Mul:
            value = value / sym.Mul(*rest)
        elif isinstance(expression, sym.exp | sym.log):
            value = expression.inverse()(value)
        elif expression.is_Pow and expression.exp.has(x):
            value = sym.log(value) / sym.log(expression.base)
        elif expression.is_Pow and (inner[0].is_positive or expression.exp.is_odd):
            value = value ** (1 / expression.exp)
        else:
            return None
        (expression,) = inner
    return value


def _plain(expression: Expr) -> Expr:
    return sym.powsimp(sym.factor_terms(sym.expand_mul(sym.powsimp(expression))))


def _texts(*expressions: Expr) -> list[str]:
    from sdemodels.specification.printing import as_text

    return [as_text(expression) for expression in expressions]


def has_point_start(spec: ModelSpec, state: int) -> bool:
    """Say whether the model declares the very value at which a state starts."""
    law = spec.initial.given.get(state)
    return law is not None and law.name == EXACT

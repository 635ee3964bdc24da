"""Lists a sample's distinct steps, maturities and starts, so that each is computed only once."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np

from sdemodels.moments.flows import Sizes
from sdemodels.panels import formulas
from sdemodels.panels.formulas import SPAN, STEP, formula_kernel
from sdemodels.panels.records import Coupons, Formula, Layout
from sdemodels.pricing.claims import claim_of, coupon_schedule, sizes_of, weights_of
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.measurements import Measurement, moments_text
from sdemodels.specification.observation import known_sd_name, maturity_name
from sdemodels.specification.text import parse

_NO_FORMULA = Formula(0, 0, 0, 0, np.empty(0))
_NO_INTEGERS = np.empty(0, dtype=np.int64)


class Planned(NamedTuple):
    """A layout, the sizes that its routines are compiled for, and its formulas' lines of buffer."""

    layout: Layout
    sizes: Sizes
    lines: int


def plan(spec: ModelSpec, timing: Timing) -> Planned:
    """Lay a model out on a clock."""
    lines = [1]

    def formula(build: Callable, settings: Mapping[str, np.ndarray], *options: Hashable) -> Formula:
        kernel = formula_kernel(build, spec, tuple(settings), *options)
        lines.append(kernel.lines)
        values = np.ascontiguousarray(np.transpose([*settings.values()]), dtype=float)
        count = len(values) if settings else 1
        return Formula(kernel.address, kernel.width // 2, len(settings), count, values)

    exogenous = dict(zip(spec.dynamics.exogenous, timing.exogenous, strict=True))
    steps, step_of = _distinct({STEP: timing.each_step, **exogenous})
    readings, firsts = _by_place(spec, timing), list(timing.firsts or [0])
    group_of = np.full(timing.n, -1)
    group_of[firsts] = range(len(firsts))
    at_first = {SPAN: np.full(len(firsts), timing.each_step.sum())}
    at_first |= {name: values[firsts] for name, values in exogenous.items()}
    at_first |= {name: readings[name][firsts] for name in readings if name in spec.initial.names}

    texts, text_of = _texts(spec)
    settings, setting_of = _settings(spec, texts, readings)
    count = int(setting_of.max()) + 1
    measuring = _NO_FORMULA._replace(cases=count)
    if texts != (Measurement("0", "0"),):
        measuring = formula(formulas.measurements, settings, texts)
    pricing, prices = _NO_FORMULA, _Prices()
    if spec.observation.has_prices:
        pricing = formula(formulas.pricing_rates, {}, spec.pricing.drift, *claim_of(spec)[:2])
        prices = _Prices.at(spec, settings["tau"])

    columns, quote = spec.observation.columns, spec.observation.quote
    known = _by_entry([c.known_sd or 0.0 for c in columns], known_sd_name, readings) ** 2
    supports = spec.dynamics.supports
    layout = Layout(
        n=timing.n,
        lag=timing.lag,
        columns=len(columns),
        parameters=len(spec.parameters),
        declared=len(spec.parameters.without_added_noises),
        dynamics=formula(formulas.rates, steps),
        pricing=pricing,
        measuring=measuring,
        starting=formula(formulas.initial_law, at_first, spec.initial),
        step_of=step_of,
        group_of=group_of,
        measurement_of=np.ascontiguousarray(setting_of * len(texts) + text_of),
        measurement_stride=len(columns) * (len(setting_of) > 1),
        known_variances=known,
        known_stride=len(columns) * (len(known) > 1),
        noise_of=np.array([-1 if column.noise is None else column.noise for column in columns]),
        maturity_count=len(prices.maturities),
        **prices._asdict(),
        texts=len(texts),
        is_par=len(prices.coupons.firsts) > 0,
        unit=int(quote.unit) if quote else 1,
        edges=np.array([[*support.boundaries, 0.0][0] for support in supports]),
        sides=np.array([float(support.side * (not support.is_line)) for support in supports]),
        is_marginal=spec.is_gaussian,
        may_forget_start=not (spec.initial.given or spec.initial.stationary),
    )
    return Planned(layout, sizes_of(spec), max(lines))


class _Prices(NamedTuple):
    """The fields of a layout that say where the Riccati equations are needed."""

    maturities: np.ndarray = np.empty(0)
    maturity_of: np.ndarray = _NO_INTEGERS
    weights: np.ndarray = np.empty(0)
    coupons: Coupons = Coupons(_NO_INTEGERS, _NO_INTEGERS, np.empty(0))

    @classmethod
    def at(cls, spec: ModelSpec, taus: np.ndarray) -> "_Prices":
        taus, weights = weights_of(spec, taus)
        quote = spec.observation.quote
        if not (quote and quote.coupons):
            return cls(*np.unique(taus, return_inverse=True), weights)
        dates, accruals, firsts = coupon_schedule(taus, quote.coupons)
        maturities, positions = np.unique(dates, return_inverse=True)
        coupons = Coupons(firsts, positions, accruals)
        return cls(maturities, positions[firsts[1:] - 1], weights, coupons)


def _texts(spec: ModelSpec) -> tuple[tuple[Measurement, ...], np.ndarray]:
    """Give the distinct texts of the columns, without their noises, and each column's position."""
    each = []
    for column in spec.observation.columns:
        if column.state is not None:
            each.append(Measurement(spec.states[column.state], "0"))
        elif column.law:
            each.append(Measurement(*moments_text(column.law)))
        else:
            each.append(Measurement(claim_of(spec).season, "0"))
    texts = tuple(dict.fromkeys(each))
    return texts, np.array([texts.index(text) for text in each])


def _settings(
    spec: ModelSpec, texts: tuple[Measurement, ...], readings: Mapping[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Give the distinct values of what the texts read, and each entry's position among them."""
    columns = spec.observation.columns
    used = frozenset().union(*(parse(text or "0").names for pair in texts for text in pair))
    variables = {name: values[:, None] for name, values in readings.items() if name in used}
    if columns[0].maturity is not None:
        # An entry that has no maturity has no value either, so any will do.
        taus = _by_entry([column.maturity for column in columns], maturity_name, readings)
        variables["tau"] = np.where(np.isnan(taus), np.nanmax(taus), taus)
    if not variables:
        return {}, np.zeros((1, len(columns)), dtype=np.int64)
    arrays = np.broadcast_arrays(*variables.values())
    settings, positions = _distinct(dict(zip(variables, map(np.ravel, arrays), strict=True)))
    return settings, positions.reshape(arrays[0].shape)


def _by_place(spec: ModelSpec, timing: Timing) -> dict[str, np.ndarray]:
    """Lay the row variables out as a path is."""
    values = np.empty((len(spec.row_variables), timing.n + timing.lag))
    values[:, : timing.n], values[:, timing.lag :] = np.split(timing.readings, 2)
    return dict(zip(spec.row_variables, values, strict=True))


def _by_entry(given: list, name: Callable, readings: Mapping[str, np.ndarray]) -> np.ndarray:
    """Give a number for each column, in one row or else in a row for each place."""
    return np.stack([np.ravel(readings.get(name(j), own)) for j, own in enumerate(given)], axis=1)


def _distinct(variables: Mapping[str, np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Give the distinct combinations of some variables, and the position of each among them."""
    positions = np.zeros(1, dtype=np.int64)
    for values in variables.values():
        levels, codes = np.unique(values, return_inverse=True)
        _, examples, positions = np.unique(
            positions * len(levels) + codes, return_index=True, return_inverse=True
        )
    return {name: values[examples] for name, values in variables.items()}, positions

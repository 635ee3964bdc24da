"""Routines that fill a model's tables at one parameter vector."""

from sdemodels.kernels.arguments import RESOLUTION, SETTINGS
from sdemodels.kernels.blocks import LINE
from sdemodels.kernels.elementary import exp
from sdemodels.kernels.records import LANES, Floats, Numbers, scratch, with_slopes
from sdemodels.moments.flows import MAP, SQUARE, STATES, exact_step
from sdemodels.panels.records import Formula, Layout, Space, Tables
from sdemodels.pricing.riccati import log_prices

#: At a resolution r other than 0, a variance has the coordinate log(1 + variance / knee), where
#: log(knee) is r less this number.
KNEE_OFFSET = 1000


def seed(layout: Layout, space: Space, params: Floats, first: int) -> None:
    """Take the parameters, and let the lanes be derivatives by those from ``first`` on."""
    for j in range(layout.parameters):
        space.arguments[j] = params[j]
        for lane in range(LANES):
            space.seeds[j * LANES + lane] = 1.0 if j == first + lane else 0.0


def fill_noises(layout: Layout, space: Space, tables: Tables, params: Floats) -> None:
    """A noise's coordinate is its variance, unless the kernel's resolution stretches it."""
    stretch = params[layout.parameters + SETTINGS + RESOLUTION]
    for c in range(layout.columns):
        j = layout.noise_of[c]
        tables.noises[c] = 0.0
        if j >= 0:
            own = with_slopes(params[j], space.seeds[j * LANES :])
            tables.noises[c] = (exp(own) - 1) * exp(stretch - KNEE_OFFSET) if stretch else own


def fill_tables(layout: Layout, space: Space, tables: Tables) -> None:
    """Fill all that depends on the declared parameters."""
    rates = scratch(MAP)
    dynamics = layout.dynamics
    for s in range(dynamics.cases):
        if s == 0 or dynamics.variables > 1:
            evaluate(rates, dynamics, s, layout, space)
        exact_step(tables.steps[s * MAP :], rates, dynamics.settings[s * dynamics.variables])
    for group in range(layout.starting.cases):
        evaluate(
            tables.initial[group * (STATES + 4 * SQUARE) :], layout.starting, group, layout, space
        )
    fill_measurements(layout, space, tables)


def fill_measurements(layout: Layout, space: Space, tables: Tables) -> None:
    """A measurement is its text, plus a multiple of the log price at its maturity."""
    priced = scratch(MAP + 2 * (STATES + 1))
    if layout.maturity_count:
        evaluate(priced, layout.pricing, 0, layout, space)
        log_prices(tables.prices, priced, priced[MAP:], layout.maturities, layout.maturity_count)
    for s in range(layout.measuring.cases):
        measurement = tables.measurements[s * layout.texts * (STATES + 2) :]
        if layout.measuring.outputs:
            evaluate(measurement, layout.measuring, s, layout, space)
        else:
            for i in range(STATES + 2):
                measurement[i] = 0.0
        if layout.maturity_count:
            price = tables.prices[layout.maturity_of[s] * (STATES + 1) :]
            for i in range(STATES + 1):
                measurement[i] += layout.weights[s] * price[i]


def evaluate(out: Numbers, formula: Formula, setting: int, layout: Layout, space: Space) -> None:
    """Run a formula at one setting of its variables."""
    kernel, results = formula.kernel, space.results
    for j in range(formula.variables):
        space.arguments[layout.declared + j] = formula.settings[setting * formula.variables + j]
    kernel(space.arguments, space.seeds, space.seeds, 0, LANES, 0, results)
    for j in range(formula.outputs):
        out[j] = with_slopes(results[j * LINE], results[(formula.outputs + j) * LINE :])

"""Past a stated limit, the refusal is clear and comes before the work."""

import sys

import numpy as np
import pandas as pd
import pytest

from sdemodels import QML, AitSahalia, Kessler, QuadratureFilter, SDEModel, SkewNormal, Vasicek

#: Each would cost hours or gigabytes if it were let through, so a child with a cap runs them.
SWELLING = [
    "9^9^9^9",
    "x^65",
    "((x^60)^60)^60",
    "(((9^60)^60)^60)^60",
    "exp(1e9 * log(9))",
    "2^(x + 1e9)",
    "2^(1e300 * x)",
    "sin(exp(exp(exp(9))))",
]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")
CAPPED = """
import os, resource, sympy
from sdemodels import SDEModel, Vasicek

def attempt(work):
    if os.fork() == 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
        try:
            print(work(), flush=True)
        except Exception as error:
            print(type(error).__name__, error, flush=True)
        os._exit(0)
    if os.wait()[1]:
        print("stopped at the cap", flush=True)

def density(text):
    class Mine(SDEModel):
        drift, diffusion, parameters = "a * " + text, "1", {"a": (0, 1)}
    return Mine(dt=1, approx="euler").logpdf([0.5], 1, 1)
"""


def declare(drift="a", diffusion="1", parameters=("a",), **more):
    bounds = dict.fromkeys(parameters, (-np.inf, np.inf))
    body = {"drift": drift, "diffusion": diffusion, "parameters": bounds}
    return type("Mine", (SDEModel,), body | more)


def test_the_length_of_text():
    assert declare("a * 1.".ljust(2000, "0"))(dt=1).param_names == ["a"]
    with pytest.raises(ValueError, match=r"drift.*2,001 characters.*2,000"):
        declare("a * 1.".ljust(2001, "0"))


def test_the_nesting_of_text():
    assert declare("sin(" * 60 + "a" + ")" * 60).spec.names == ("a",)
    for text in ["sin(" * 61 + "a" + ")" * 61, "(" * 900 + "a" + ")" * 900, "-" * 1900 + "a"]:
        with pytest.raises(ValueError, match="60 operations"):
            declare(text)


@posix
def test_text_that_would_swell_is_refused(fresh_python):
    code = CAPPED + f"for text in {SWELLING}: attempt(lambda: density(text))"
    answers = dict(zip(SWELLING, fresh_python(code).splitlines(), strict=True))
    assert {text: a for text, a in answers.items() if not a.startswith("ValueError")} == {}


def test_powers_and_products_of_sums_are_not_multiplied_out():
    product = " * ".join(f"(1 + (x + {k} * a + b) / 900)" for k in range(1, 40))
    model = declare(f"{product} + (x + a + b)^64", parameters="ab")(dt=1, approx="euler")
    drift = np.prod(1 + (0.8 + np.arange(1, 40) * 0.2) / 900) + 1
    expected = -(np.log(2 * np.pi) + (2 - 0.5 - drift) ** 2) / 2
    assert model.logpdf([0.2, 0.3], 2, 0.5) == pytest.approx(expected)


def test_the_number_of_states_and_sources():
    def states(n, sources=1):
        return declare(("a",) * n, (("1",) * sources,) * n, states=[f"x{k}" for k in range(n)])

    assert len(states(10, 20).spec.states) == 10
    with pytest.raises(ValueError, match=r"11 states.*10 states"):
        states(11)
    with pytest.raises(ValueError, match="at most 20"):
        states(2, 21)


def test_the_number_of_parameters(rates):
    with pytest.raises(ValueError, match=r"101 parameters.*100"):
        declare(parameters=[f"p{k}" for k in range(101)])
    with pytest.raises(ValueError, match=r"101 parameters.*100"):
        Vasicek.from_formula("rate ~ C(level)", rates.to_frame().assign(level=np.arange(601) % 99))


def test_a_formula_may_use_nearly_all_the_parameters(rates):
    data = pd.DataFrame({"rate": rates, "level": np.arange(601) % 70})
    model = Vasicek.from_formula("rate ~ C(level)", data, approx="euler")
    path = model.simulate([1, 5, *[0] * 69, 1e-12], 3, scheme="euler", substeps=1, rng=0)
    assert path == pytest.approx(5 - (11 / 12) ** np.arange(3))


@pytest.mark.parametrize(
    ("strategy", "option", "most"),
    [
        (Kessler, "order", 4),
        (SkewNormal, "order", 4),
        (AitSahalia, "order", 2),
        (QML, "nodes", 31),
        (QuadratureFilter, "nodes", 63),
    ],
)
def test_orders_and_nodes(strategy, option, most):
    assert getattr(strategy(**{option: most}), option) == most
    with pytest.raises(ValueError, match=f"{option}.*to {most}"):
        strategy(**{option: most + 1})


@pytest.mark.parametrize(
    "work",
    [
        lambda r: r.simulate(10**12),
        lambda r: r.simulate(10**12, anchor="end"),
        lambda r: r.simulate(repetitions=10**12),
        lambda r: r.simulate(scheme="euler", substeps=10**13),
        lambda r: r.forecast(10**12),
        lambda r: r.bootstrap(10**12),
        lambda r: r.model.monte_carlo(r.params, 10**12),
    ],
)
def test_the_size_of_a_simulation(rates, work):
    results = Vasicek(rates).fit()
    with pytest.raises(ValueError, match="limit"):
        work(results)


@posix
def test_too_many_replicates_are_refused(fresh_python):
    code = CAPPED + "attempt(lambda: Vasicek(dt=1).monte_carlo([1, 1, 1], 100, reps=10**9, x0=1))"
    assert fresh_python(code).startswith("ValueError")

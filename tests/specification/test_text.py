"""Equation text is arithmetic, whatever its names, and never runs as code."""

import math
import operator
from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import SDEModel
from sdemodels.specification.text import FUNCTIONS, parse
from tests import oracles

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)
NAMES = ["lambda", "gamma", "beta", "E", "I", "S", "N", "y", "dt", "exp", "n0", "out", "κ", "None"]
VALUES = {name: 0.5 + k / 8 for k, name in enumerate(NAMES)}
ARITHMETIC = {"number": float, "power": operator.pow, "sin": math.sin}
SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def declare(drift="a", diffusion="1", parameters=("a",), **more):
    if isinstance(parameters, tuple | list):
        parameters = dict.fromkeys(parameters, (-inf, inf))
    declarations = {"drift": drift, "diffusion": diffusion, "parameters": parameters}
    return type("Mine", (SDEModel,), declarations | more)


def grow(parts):
    """Formulas are pairs of text and value, which are built side by side."""
    return st.one_of(
        st.builds(
            lambda a, sign, b: (f"({a[0]}){sign} ({b[0]})", SIGNS[sign](a[1], b[1])),
            *(parts, st.sampled_from(list(SIGNS)), parts),
        ),
        parts.map(lambda a: (f"sin({a[0]})", math.sin(a[1]))),
        parts.map(lambda a: (f"-({a[0]})^2", -(a[1] ** 2))),
    )


LEAVES = st.sampled_from(list(VALUES.items())) | st.floats(0, 9).map(lambda v: (repr(v), v))


@SEEDED
@given(st.recursive(LEAVES, grow, max_leaves=8))
def test_any_formula_has_the_value_of_its_tree(formula):
    assert parse(formula[0]).evaluate(VALUES, ARITHMETIC) == formula[1]


@SEEDED
@given(st.text("xa1e.+-*/^(), _[]'\\\n=:", max_size=12) | st.text(max_size=12))
def test_any_text_is_read_or_refused_with_a_value_error(text):
    try:
        names, message = parse(text).names, "Cannot read"
    except ValueError as error:
        names, message = (), str(error)
    assert message.startswith("Cannot read")
    assert all(name in text for name in names)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2 * 3^2", 18),
        ("1 + 2^3", 9),
        ("2^3^2", 512),
        ("-2**2", -4),
        ("2^-1", 0.5),
        ("8 / 4 / 2", 1),
        ("1 - 2 - 3", -4),
        ("007 + .5e1", 12),
    ],
)
def test_precedence_is_that_of_mathematics(text, value):
    assert parse(text).evaluate({}, ARITHMETIC) == value


@pytest.mark.parametrize(
    "text",
    [
        "a + open('ran', 'w')",
        "a + __import__('pathlib').Path('ran').touch()",
        "a + eval(x)",
        "a.real",
        "a if x else 1",
        "lambda: a",
        "[a][0]",
        "2 a",
        "a (x)",
        "a * (x",
        "a * 1,5",
        "sqrt(a, x)",
        "",
    ],
)
def test_what_is_not_arithmetic_is_refused_and_never_runs(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="drift of Mine"):
        declare(text)
    assert not list(tmp_path.iterdir())


def test_awkward_names_are_ordinary_parameters():
    drift = " + ".join(f"{k + 1} * {name}" for k, name in enumerate(NAMES)) + " - exp(x)"
    model = declare(drift, "y * dt", NAMES)([0.1, 9.0], dt=0.1, approx="euler")

    def expected(params):
        mean = 0.1 + 0.1 * (params @ np.arange(1, len(NAMES) + 1) - math.exp(0.1))
        return stats.norm.logpdf(9.0, mean, params[7] * params[8] * 0.1**0.5)

    params = np.array(list(VALUES.values()))
    assert model.loglike(params) == pytest.approx(expected(params))
    assert_allclose(model.score(params), oracles.jacobian(expected, params), rtol=1e-7)


def test_a_state_may_be_called_y(rates):
    model = declare("lambda * (E - y)", "I", ["lambda", "E", "I"], states=("y",))
    results = model(rates).fit(approx="exact")
    assert_allclose(abs(results.params), oracles.vasicek_mle(rates, 1 / 12)[0], rtol=1e-6)


def test_every_function_of_the_text_is_the_usual_one():
    names = [name for name, count in FUNCTIONS.items() if count == 1 and name != "acosh"]
    terms = [f"{k + 1} * {name}(a * x)" for k, name in enumerate(names)]
    drift = " + ".join([*terms, "acosh(2 + x)", "min(a, x)", "2 * max(a, x)", "ln(x)", "pi"])
    value = sum((k + 1) * getattr(math, name, abs)(0.3) for k, name in enumerate(names))
    value += math.acosh(2.5) + 0.5 + 2 * 0.6 + math.log(0.5) + math.pi
    found = declare(drift)(dt=0.01, approx="euler").logpdf([0.6], 1.0, 0.5)
    assert found == pytest.approx(stats.norm.logpdf(1.0, 0.5 + 0.01 * value, 0.1), rel=1e-12)


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        ({"drift": "a * (mu - x)"}, "unknown name 'mu'.*parameters"),
        ({"parameters": ["a", "b"]}, "'b'.*never uses"),
        ({"parameters": ["a", "x"]}, "'x'.*Rename"),
        ({"parameters": ["a", "t"]}, "'t'.*Rename"),
        ({"parameters": {"a": (1, 0)}}, "bounds of Mine's a"),
        ({"support": (1,)}, "support"),
        ({"transforms": {"x": "sqrt"}}, "'sqrt'.*'log'"),
        ({"transforms": {"z": "log"}}, "'z'"),
        ({"fixed": {"b": 1}}, "'b'"),
    ],
)
def test_bad_declarations_are_named(declarations, message):
    with pytest.raises(ValueError, match=message):
        declare(**declarations)

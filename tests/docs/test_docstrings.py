"""Every public class, function, method and property has a complete NumPy-style docstring."""

import inspect
from functools import cached_property

import pytest
from numpydoc.validate import validate

import sdemodels
from sdemodels.prediction.states import States
from sdemodels.reporting.report import Report

#: A summary may follow the opening quotes, and needs no longer text, "See Also" or example.
OPTIONAL = {"GL01", "ES01", "SA01", "EX01"}
#: Users get these from methods and never construct them, so they list attributes instead.
RETURNED = {
    *("BatchResults", "Bootstrap", "BootstrapComparison", "Comparison", "MonteCarlo"),
    *("Prediction", "Report", "SDEResults", "SpecificationTest", "States"),
    *("BreakTest", "FirstPassage", "LikelihoodRatioTest", "RestrictionTests"),
}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("sdemodels")


def public_names():
    exported = [getattr(sdemodels, name) for name in sdemodels.__all__]
    for thing in filter(is_ours, [*exported, States, Report]):
        name = f"{thing.__module__}.{thing.__qualname__}"
        yield name
        for owner in filter(is_ours, getattr(thing, "__mro__", ())):
            for member, value in vars(owner).items():
                is_code = inspect.isroutine(value) or isinstance(value, property | cached_property)
                # An override without a docstring shows its parent's, which is checked there.
                is_inherited = not value.__doc__ and any(
                    is_ours(parent) and member in vars(parent) for parent in owner.__mro__[1:]
                )
                if is_code and not member.startswith("_") and not is_inherited:
                    yield f"{owner.__module__}.{owner.__qualname__}.{member}"


@pytest.mark.parametrize("name", sorted(set(public_names())))
def test_docstring(name):
    report = validate(name)
    excused = OPTIONAL | {"PR01"} if name.rpartition(".")[2] in RETURNED else OPTIONAL
    assert [error for error in report["errors"] if error[0] not in excused] == []

"""A misspelt declaration is an error, and a user's own attributes are not."""

import pytest

from sdemodels import Vasicek


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("suport", "support"),
        ("Drift", "drift"),
        ("difusion", "diffusion"),
        ("params", "parameters"),
        ("state", "states"),
        ("transform", "transforms"),
        ("fix", "fixed"),
        ("start_param", "start_params"),
    ],
)
def test_a_near_miss_is_named(name, meant):
    mixin = type("Mixin", (), {name: "x"})
    for bases, attributes in [((Vasicek,), {name: "x"}), ((mixin, Vasicek), {})]:
        with pytest.raises(TypeError, match=rf"Mine declares `{name}` \(did you mean `{meant}`"):
            type("Mine", bases, attributes)


def test_own_attributes_and_methods_are_allowed():
    class Mine(Vasicek):
        reference = "Vasicek (1977)"
        _suport = (0, 1)
        drifts = ("kappa * mu", "kappa * x")
        drift = " - ".join(drifts)

        def transform(self):
            pass

    assert Mine.spec.names == Vasicek.spec.names

"""A quick part of the seeded cases still gives the figures of release 0.1.

``python -m studies.release_record compare FILE`` checks all of them. Never record the file again.
"""

from pathlib import Path

import pytest

from studies.release_cases import CASES
from studies.release_record import describe, differences, load, measure

RECORD = load(Path(__file__).parent / "data" / "release_0_1.json")
QUICK = [
    *("Vasicek", "CIR", "CKLS", "GBM", "CEV", "Heston", "TwoFactorVasicek"),
    *("CIR-euler", "CIR-sn", "CIR-qml", "CIR-spectral", "CKLS-kessler", "own-strategy"),
    *("array", "steps-CIR", "gaps-dated", "groups", "formula-link"),
    *("hidden-Kalman", "hidden-Heston", "missing-Kalman", "fixed-CIR", "time-in-months"),
    *("short-Vasicek", "trending", "feller-CIR", "coarse-kessler", "cov-HAC"),
]

#: Quantities that the release had wrong, as ``(case, quantity): what was mended``.
MENDED = {
    ("hidden-Heston", "given.one_step_quantile"): "They were lognormal, unlike the PIT's law.",
    ("GBM", "summary"): "It gave a Feller ratio to a state that is not a square root.",
    ("CEV", "summary"): "It gave a Feller ratio to a state that is not a square root.",
    ("Heston", "pit"): "The variance's was normal, unlike the law of its bands.",
    ("Heston", "given.pit"): "The variance's was normal, unlike the law of its bands.",
}
#: Cases whose forecasts and bootstraps now follow another law, with the prefixes of what changed.
REDRAWN = {
    "own-strategy": ("forecast", "given.forecast.", "bootstrap."),
    "time-in-months": ("forecast", "given.forecast.", "approx", "summary"),
}


def test_every_case_is_recorded():
    assert set(RECORD) == set(CASES)


@pytest.mark.parametrize("case", QUICK)
def test_a_case_gives_the_released_figures(case):
    recorded, found = RECORD[case], measure(case)
    changes = [
        describe(difference, recorded, found)
        for difference in differences(recorded, found)
        if difference.matters and (case, difference.quantity) not in MENDED
        if not difference.quantity.startswith(REDRAWN.get(case, ()))
    ]
    assert not changes, "\n".join(changes)


@pytest.mark.parametrize(
    ("quantity", "alter"),
    [
        ("params", lambda old: [old[0] + 0.001, *old[1:]]),
        ("bse", lambda old: [*old[:2], old[2] * 1.002]),
        ("llf", lambda old: old + 2e-5),
        ("given.loglike", lambda old: old * (1 + 1e-8)),
        ("given.score", lambda old: [float("nan"), *old[1:]]),
        ("given.path", lambda old: old | {"sum": old["sum"] * (1 + 1e-8)}),
        ("given.pit", lambda old: old | {"rows": old["rows"][::-1]}),
        ("pit", lambda old: "raises ValueError"),
        ("converged", lambda old: not old),
        ("summary", lambda old: old.replace("exact", "euler")),
    ],
)
def test_a_small_change_is_seen_in_its_own_quantity_alone(quantity, alter):
    recorded = RECORD["CIR"]
    found = recorded | {quantity: alter(recorded[quantity])}
    assert [each.quantity for each in differences(recorded, found) if each.matters] == [quantity]


def test_a_diverged_fit_draws_no_conclusion_about_the_sample():
    failure, *_ = RECORD["feller-expansion"]["notes"]
    assert measure("feller-expansion")["notes"] == [failure]

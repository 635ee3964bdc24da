"""Results of every kind that a release saved give what they gave in that release.

``write_fixtures.py`` wrote each folder. Never regenerate one: add a folder for a new release.
"""

from pathlib import Path

import pytest

from studies.release_record import describe, differences, lasting_part, load
from tests.compatibility.write_fixtures import figures

DATA = Path(__file__).parent / "data"
RECORDS = {file.parent.name: load(file) for file in sorted(DATA.glob("saved_*/figures.json"))}

#: Quantities that the release had wrong, as ``(folder, file, quantity): what was mended``.
MENDED = {
    ("saved_0_1", "trading_days", "summary"): "A state that is no square root had a Feller ratio.",
    ("saved_0_1", "two_states", "given.pit"): "A positive column's one-step law is not normal.",
}

#: Files whose paths or forecasts now follow another law, with the prefixes of what changed.
OWN_LAW = ("given.forecast.", "given.path", "bootstrap.")
REDRAWN = {
    ("saved_0_1", "own_strategy"): OWN_LAW,
    ("saved_0_1", "own_strategy_with_moments"): OWN_LAW,
    ("saved_0_1", "time_in_months"): ("given.forecast.",),
}

#: Files whose likelihood was corrected. Only what they store is compared.
CORRECTED = {("saved_0_1", "noise"): "The first row was taken to be in equilibrium."}
STORED = (
    "given.params",
    "given.bse",
    "given.llf",
    "given.cov_params",
    "cov_type",
    "nobs",
    "labels",
)


def test_every_file_has_its_figures():
    files = {(path.parent.name, path.stem) for path in DATA.glob("saved_*/*.pickle")}
    assert ("saved_0_1", "array") in files
    assert files == {(folder, name) for folder in RECORDS for name in RECORDS[folder]}


@pytest.mark.parametrize(
    ("folder", "name"), [(folder, name) for folder in RECORDS for name in RECORDS[folder]]
)
def test_saved_results_give_the_figures_of_their_release(folder, name):
    recorded, found = RECORDS[folder][name], figures(DATA / folder / f"{name}.pickle")
    if (folder, name) in CORRECTED:
        assert "Refit" in found["summary"]
        assert [found[key] for key in STORED] == [recorded[key] for key in STORED]
        return
    changes = [
        describe(difference, recorded, found)
        for difference in differences(recorded, found)
        if difference.matters and (folder, name, difference.quantity) not in MENDED
        if not difference.quantity.startswith(REDRAWN.get((folder, name), ()))
    ]
    assert not changes, "\n".join(changes)
    if (folder, name, "summary") not in MENDED:
        # The summary shows saved numbers, so here they are compared too.
        assert lasting_part(found["summary"]) == lasting_part(recorded["summary"])

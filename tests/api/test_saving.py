"""A save is whole or does not happen, and all that users are given can be pickled."""

import io
import pickle

import pytest
from numpy.testing import assert_array_equal

from sdemodels import CIR, CKLS, SDEResults, Vasicek, compare
from sdemodels.api import saving

pytestmark = pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")


def test_a_save_that_fails_leaves_the_earlier_file_and_nothing_else(rates, tmp_path, monkeypatch):
    def fill_the_disk(_, name):
        with open(name, "wb") as file:
            file.write(b"the first part")
        raise OSError(28, "No space left on device")

    results, path = Vasicek(rates).fit(), tmp_path / "fit.pickle"
    results.save(path)
    monkeypatch.setattr(saving, "save_pickle", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*fit\.pickle"):
        CIR(rates).fit().save(path)
    assert SDEResults.load(path).llf == results.llf
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["fit.pickle", "fit.pickle.gz"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_a_file_that_is_cut_short_says_so(rates, tmp_path, name, share):
    path = tmp_path / name
    Vasicek(rates).fit().save(str(path))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"{name} is cut short"):
        SDEResults.load(str(path))


def test_links_permissions_and_open_files_are_kept(rates, tmp_path):
    results, path, link = Vasicek(rates).fit(), tmp_path / "fit", tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    results.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    results.save(stream := io.BytesIO())
    assert stream.getvalue() == path.read_bytes()


MAKERS = {
    "model": lambda r: r.model,
    "summary": lambda r: r.summary(),
    "forecast": lambda r: r.get_forecast(3, repetitions=50),
    "prediction": lambda r: r.get_prediction(),
    "t_test": lambda r: r.t_test("mu = 4"),
    "bootstrap": lambda r: r.bootstrap(3, rng=0),
    "comparison": lambda r: r.bootstrap_compare(r, 3, rng=0),
    "specification": lambda r: r.test_specification(0, reps=3),
    "ranking": lambda r: compare({"a": r, "b": r}, reps=19, rng=0),
    "rolling": lambda r: r.model.fit_rolling(599),
    "monte_carlo": lambda r: r.model.monte_carlo(r.params, 300, reps=3, rng=0),
    "states": lambda r: r.states,
}


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("kind", ["exact", "expansion", "filter"])
def test_all_that_is_public_pickles(rates, kind, name):
    model = CKLS(rates) if kind == "expansion" else Vasicek(rates, noise=kind == "filter")
    made = MAKERS[name](model.fit())
    copy = pickle.loads(pickle.dumps(made))
    if name == "model":
        assert copy.fit().llf == made.fit().llf
    elif name == "states":
        assert_array_equal(copy.smoothed, made.smoothed)
    else:
        assert str(copy) == str(made)

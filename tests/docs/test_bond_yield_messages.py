"""The example names what is wrong with a file, and the option that it names mends it."""

import pytest

from tests.docs.test_pages import example  # noqa: F401


@pytest.mark.parametrize(
    ("spoil", "cause", "options"),
    [
        (lambda text: f"```csv\n{text}```\n", "Markdown fence", ["--skiprows=1", "--skipfooter=1"]),
        (lambda text: text.replace("\n", "\n,%\n", 1), "'%' and no date", ["--units-rows=1"]),
        (lambda text: text.replace(",", ",,"), "'Unnamed: 1' is empty", ["--column=rate"]),
        (
            lambda text: "," + text.replace("\n", "\n,")[:-1],
            "1 is empty",
            ["--date-column=2", "--column=rate"],
        ),
    ],
)
def test_the_cause_and_its_remedy(example, rates, tmp_path, spoil, cause, options):  # noqa: F811
    path, text = tmp_path / "rates.csv", rates[:240].rename_axis("date").to_csv(lineterminator="\n")
    path.write_text(text)
    expected = example("bond_yield.py", path, "--reps=5")
    path.write_text(spoil(text))
    with pytest.raises(SystemExit, match=f"{cause}.*{options[0].partition('=')[0]}"):
        example("bond_yield.py", path)
    assert example("bond_yield.py", path, "--reps=5", *options) == expected

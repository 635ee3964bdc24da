"""The loops as plain Python, in which reading past the end of an array is an error."""

import math

import numpy as np

from sdemodels.grids import loops


def test_a_belief_that_has_failed_reads_nothing_beyond_its_tables(monkeypatch):
    for name, value in {"TERMS": 1, "exp": math.exp, "log": np.log}.items():
        monkeypatch.setattr(loops, name, value)
    lines, size, out = 3, 8, np.zeros(1)
    table, sketch = np.ones(lines * 3 * size), np.ones(size // 4 * 3 * lines)
    belief, space = np.full(loops.STRIDE, np.nan), np.zeros(3 * loops.STRIDE)
    loops.filter_rows(
        table, sketch, np.array([-1, 0, 1]), lines, size, np.ones(2), 1, np.array([1e-12]),
        belief, space, np.zeros(2), out, np.zeros(0), 0,
    )  # fmt: skip
    assert np.isnan(out[0])

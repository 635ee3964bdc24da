"""The optimiser's own Gram-Schmidt, against NumPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sdemodels.optimiser.vectors import cross, whiten


@numba.njit
def whitened(matrix):
    basis, images = np.eye(len(matrix)), np.empty_like(matrix)
    cross(images, basis, matrix)
    return whiten(basis, images) >= 0, basis


@pytest.mark.parametrize("seed", range(5))
def test_it_gives_the_inverse_of_the_cholesky_factor_in_any_units(seed):
    rng = np.random.default_rng(seed)
    root, units = rng.standard_normal((5, 9)), 10.0 ** rng.integers(-9, 9, 5)
    is_definite, basis = whitened(root @ root.T * np.outer(units, units))
    assert is_definite
    assert_allclose(basis * units, np.linalg.inv(np.linalg.cholesky(root @ root.T)), atol=1e-10)


def test_negative_curvature_is_reported_and_scaled_by_its_size():
    is_definite, basis = whitened(np.diag([4.0, -25.0]))
    assert not is_definite
    assert_allclose(basis, np.diag([0.5, 0.2]))

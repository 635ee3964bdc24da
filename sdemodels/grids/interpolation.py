"""Point masses between the nodes, as weights on the nodes around them."""

import numpy as np

from sdemodels.grids.lattice import Lattice

#: The nodes of one interpolating polynomial.
WINDOW = 12

_OFFSETS = np.arange(WINDOW) - (WINDOW - 1) / 2
#: From the powers of a position to the values of Lagrange's polynomials there.
_TO_WEIGHTS = np.array(
    [
        np.polynomial.polynomial.polyfromroots(others) / np.prod(own - others)
        for own, others in ((_OFFSETS[j], np.delete(_OFFSETS, j)) for j in range(WINDOW))
    ]
).T


def onto_nodes(lattice: Lattice, counts: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Give weights by which a smooth function's sum over nodes is its sum over the ``masses``.

    The arguments have the axes (directions, rows, points), and a row's points lie close together,
    ``counts`` spacings along the lattice. A function is even about a Bessel process's boundary.
    """
    rows, points = counts.shape[1:]
    is_mirrored = lattice.is_bessel and lattice.first == 0
    firsts = np.floor(np.nan_to_num(counts[0, :, points // 2].real)) - (WINDOW // 2 - 1)
    least = -WINDOW if is_mirrored else lattice.first
    firsts = np.clip(firsts, least, lattice.first + lattice.size - WINDOW).astype(int)
    offsets = counts - (firsts - _OFFSETS[0])[:, None]
    powers = [masses + 0 * offsets]
    for _ in range(WINDOW - 1):
        powers.append(powers[-1] * offsets)
    local = np.moveaxis(np.array(powers) @ np.ones(points), 0, -1) @ _TO_WEIGHTS

    nodes = firsts[:, None] + np.arange(WINDOW)
    weights, each = np.zeros((len(local), rows, lattice.size), local.dtype), np.arange(rows)
    for j, places in enumerate((abs(nodes) if is_mirrored else nodes - lattice.first).T):
        weights[:, each, places] += local[..., j]
    return weights

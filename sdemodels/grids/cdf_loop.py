"""The distribution function of a mixture over nodes. ``compiled`` has this file translated."""

from math import sqrt

from numpy import ndarray

from sdemodels.kernels.special import erfc

TERMS = 1
#: The least mass of a node that counts.
NEGLIGIBLE = 1e-10


def _add_node(parts: ndarray, lines: int, row: ndarray, mass: ndarray, sums: ndarray) -> None:
    for line in range(lines):
        error = row[0]
        for k in range(TERMS):
            error -= row[1 + k] * parts[(2 + k) * lines + line]
        sums[line] += mass[0] * parts[line] * erfc(-sqrt(0.5) * error * parts[lines + line])


def mixed_cdf(
    parts: ndarray, lines: int, size: int, masses: ndarray, rows: ndarray, count: int,
    sums: ndarray, out: ndarray,
) -> None:  # fmt: skip
    """Give the probability of a move at most as large as each row's.

    For each node, ``parts`` has the lines' weights, one over their deviations, and their terms. A
    row has the move and each term's factor, and ``masses`` has its belief.
    """
    for r in range(count):
        for line in range(lines):
            sums[line] = 0.0
        for i in range(size):
            if abs(masses[r * size + i]) > NEGLIGIBLE:
                own, row = parts[i * (2 + TERMS) * lines :], rows[r * (1 + TERMS) :]
                _add_node(own, lines, row, masses[r * size + i :], sums)
        out[r] = 0.0
        for line in range(lines):
            out[r] += 0.5 * sums[line]

"""The product of two banded matrices. ``compiled`` has this file translated."""

from numpy import ndarray


def add_product(
    out: ndarray, reach: int, left: ndarray, left_reach: int, right: ndarray, right_reach: int,
    size: int, lanes: int,
) -> None:  # fmt: skip
    """Add the product within ``reach`` of the diagonal, for the values and for each derivative.

    For each lane, a matrix has a line for each shift, whose entry i is that from i to i + shift.
    """
    for lane in range(lanes):
        total = out[(lane * (2 * reach + 1) + reach) * size :]
        left_slopes = left[lane * (2 * left_reach + 1) * size :]
        right_slopes = right[lane * (2 * right_reach + 1) * size :]
        is_slope = float(lane > 0)
        for a in range(0 - left_reach, left_reach + 1):
            first = (a + left_reach) * size
            for b in range(max(0 - right_reach, 0 - reach - a), min(right_reach, reach - a) + 1):
                second, target = (b + right_reach) * size + a, total[(a + b) * size :]
                for i in range(max(0 - min(a, a + b), 0), size - max(max(a, a + b), 0)):
                    by_right = is_slope * left[first + i] * right_slopes[second + i]
                    target[i] += left_slopes[first + i] * right[second + i] + by_right

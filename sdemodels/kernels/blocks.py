"""The size of a block of rows, and the sums over blocks.

This whole file is compiled by ``translation``, with leave to reorder additions, and drivers reach
it through ``driver.accumulate``. Arrays are flat. Where it can, a loop over the rows keeps several
sums going, because a processor loads numbers more slowly than it multiplies and adds them. If such
a group reaches past the last line, it reads that line again and drops the result.
"""

from collections.abc import Callable

from numpy import ndarray

#: Rows in a block. A dozen or two lines of this length stay in the first-level cache.
BLOCK = 256
#: The length of a buffer line. The padding keeps lines from competing for the same cache sets.
LINE = BLOCK + 8


def _add_sums(sums: ndarray, width: int, lines: ndarray, count: int) -> None:
    """Add the sum of each of ``width`` lines."""
    for a in range(0, width - 3, 4):
        group = lines[a * LINE :]
        w, x, y, z = group, group[LINE:], group[2 * LINE :], group[3 * LINE :]
        sum_w = sum_x = sum_y = sum_z = 0.0
        for i in range(count):
            sum_w += w[i]
            sum_x += x[i]
            sum_y += y[i]
            sum_z += z[i]
        sums[a] += sum_w
        sums[a + 1] += sum_x
        sums[a + 2] += sum_y
        sums[a + 3] += sum_z
    for a in range(width - width % 4, width):
        total = 0.0
        for i in range(count):
            total += lines[a * LINE + i]
        sums[a] += total


def _add_pairs(products: ndarray, stride: int, size: int, lines: ndarray, count: int) -> None:
    """Add the lower triangle of products among ``size`` lines, one product at a time."""
    for a in range(size):
        for b in range(a + 1):
            total = 0.0
            for i in range(count):
                total += lines[a * LINE + i] * lines[b * LINE + i]
            products[a * stride + b] += total


def _add_triangle(products: ndarray, stride: int, size: int, lines: ndarray, count: int) -> None:
    """Add the lower triangle of products among the first three or four of ``size`` lines."""
    w, x, y, z = lines, lines[LINE:], lines[2 * LINE :], lines[min(3, size - 1) * LINE :]
    ww = xw = xx = yw = yx = yy = zw = zx = zy = zz = 0.0
    for i in range(count):
        ww += w[i] * w[i]
        xw, xx = xw + x[i] * w[i], xx + x[i] * x[i]
        yw, yx, yy = yw + y[i] * w[i], yx + y[i] * x[i], yy + y[i] * y[i]
        zw, zx, zy, zz = zw + z[i] * w[i], zx + z[i] * x[i], zy + z[i] * y[i], zz + z[i] * z[i]
    products[0] += ww
    products[stride] += xw
    products[stride + 1] += xx
    products[2 * stride] += yw
    products[2 * stride + 1] += yx
    products[2 * stride + 2] += yy
    if size > 3:
        products[3 * stride] += zw
        products[3 * stride + 1] += zx
        products[3 * stride + 2] += zy
        products[3 * stride + 3] += zz


def _add_rectangle(
    products: ndarray, stride: int, size: int, lines: ndarray, others: ndarray, count: int
) -> None:
    """Add the products of the first two of ``size`` lines with four other lines."""
    u, v = lines, lines[min(1, size - 1) * LINE :]
    w, x, y, z = others, others[LINE:], others[2 * LINE :], others[3 * LINE :]
    uw = ux = uy = uz = vw = vx = vy = vz = 0.0
    for i in range(count):
        uw, ux, uy, uz = uw + u[i] * w[i], ux + u[i] * x[i], uy + u[i] * y[i], uz + u[i] * z[i]
        vw, vx, vy, vz = vw + v[i] * w[i], vx + v[i] * x[i], vy + v[i] * y[i], vz + v[i] * z[i]
    products[0] += uw
    products[1] += ux
    products[2] += uy
    products[3] += uz
    if size > 1:
        products[stride] += vw
        products[stride + 1] += vx
        products[stride + 2] += vy
        products[stride + 3] += vz


def sum_blocks(
    kernel: Callable, data: ndarray, inputs: ndarray, lag: int, n: int, first: int, last: int,
    out: ndarray, params: ndarray, sums: ndarray, width: int, products: ndarray, size: int,
    stride: int,
) -> None:  # fmt: skip
    """Sum the first ``width`` outputs, and the products of the ``size`` outputs after the first.

    The rows of ``products`` are ``stride`` numbers apart.
    """
    for a in range(width):
        sums[a] = 0.0
    for a in range(size):
        for b in range(a + 1):
            products[a * stride + b] = 0.0

    scores = out[LINE:]
    for start in range(first, last, BLOCK):
        kernel(params, data, inputs, lag, n, start, out)
        count = min(BLOCK, n - start)
        _add_sums(sums, width, out, count)
        for b in range(0, size, 4):
            columns, diagonal = scores[b * LINE :], products[b * stride + b :]
            if size - b < 3:
                _add_pairs(diagonal, stride, size - b, columns, count)
            else:
                _add_triangle(diagonal, stride, size - b, columns, count)
            for a in range(b + 4, size, 2):
                corner = products[a * stride + b :]
                _add_rectangle(corner, stride, size - a, scores[a * LINE :], columns, count)

    for a in range(size):
        for b in range(a):
            products[b * stride + a] = products[a * stride + b]

"""The loops over rows and nodes. ``compiled`` has this file translated, with its own constants.

A *lane* is a value or one of its derivatives. A belief has a line of ``STRIDE`` numbers for each
lane. A table has *lines*, each of which moves every node by the same number of nodes, so that the
innermost loops run over neighbouring nodes. Their ranges begin and end on multiples of four.
"""

from math import nan

from numpy import ndarray, where

from sdemodels.kernels.elementary import exp, log

#: The lanes, and the terms of an observed state's mean, which are none if the state is measured.
LANES = 1
TERMS = 0
#: The room for one lane of a belief, and where its first node lies in that.
STRIDE = 4616
MARGIN = 1536


def _move(
    table: ndarray, size: int, first: int, last: int, before: ndarray, after: ndarray
) -> None:
    """Add what one line of probabilities moves."""
    for i in range(first, last):
        mass, probability = before[i], table[i]
        after[i] += mass * probability
        for lane in range(1, LANES):
            at = lane * STRIDE + i
            after[at] += before[at] * probability + mass * table[lane * size + i]


def _move_and_weigh(
    table: ndarray, size: int, first: int, last: int, row: ndarray, before: ndarray, after: ndarray
) -> None:
    """Add what one line moves, times the normal density that it gives the observed state's move.

    For each lane, the line has the log of its weight over its deviation, one over its deviation,
    and the terms. The row has the move, each term's factor in the mean, and each further term's
    factor in the log density.
    """
    width, length = (2 + TERMS) * size, 2 * TERMS
    for i in range(first, last):
        error, exponent, sharpness = row[0], table[i], table[size + i]
        for k in range(TERMS):
            error -= row[1 + k] * table[(2 + k) * size + i]
        for k in range(1, TERMS):
            exponent += row[TERMS + k] * table[(2 + k) * size + i]
        score = error * sharpness
        density = exp(max(exponent - 0.5 * score * score, -600.0))
        moved = before[i] * density
        by_error, by_sharpness = score * sharpness, score * error
        after[i] += moved
        for lane in range(1, LANES):
            slopes, own, at = table[lane * width + i :], row[lane * length :], lane * STRIDE + i
            change, slope = own[0], slopes[0] - by_sharpness * slopes[size]
            for k in range(TERMS):
                change -= own[1 + k] * table[(2 + k) * size + i]
                change -= row[1 + k] * slopes[(2 + k) * size]
            for k in range(1, TERMS):
                slope += own[TERMS + k] * table[(2 + k) * size + i]
                slope += row[TERMS + k] * slopes[(2 + k) * size]
            after[at] += before[at] * density + moved * (slope - by_error * change)


def _screen(sketch: ndarray, lines: int, row: ndarray, found: ndarray) -> None:
    """Find the log density that each line gives the row, from one node."""
    for line in range(lines):
        error = row[0]
        for k in range(TERMS):
            error -= row[1 + k] * sketch[(2 + k) * lines + line]
        score = error * sketch[lines + line]
        found[line] = sketch[line] - 0.5 * score * score


def _widen(
    found: ndarray, lines: int, node: int, least: ndarray, lows: ndarray, highs: ndarray
) -> None:
    """Take four more nodes into the range of each line that has ``found`` enough there."""
    for line in range(lines):
        matters = found[line] > least[0]
        lows[line] = min(lows[line], where(matters, node, STRIDE))
        highs[line] = max(highs[line], where(matters, node + 4, 0))


def _step_with_move(
    table: ndarray, sketch: ndarray, shifts: ndarray, lines: int, size: int, first: int, last: int,
    cut: ndarray, row: ndarray, before: ndarray, after: ndarray, logs: ndarray, space: ndarray,
) -> None:  # fmt: skip
    """Run each line over the nodes where it may matter, as every fourth of them shows.

    The ``sketch`` has the table's values at those nodes, with the lines side by side.
    """
    least, found, lows, highs = space, space[8:], space[8 + lines :], space[8 + 2 * lines :]
    for i in range(first, last):
        logs[i] = log(abs(before[i]) + 1e-300)
    mode = first
    for i in range(first, last, 4):
        if logs[i + 2] > logs[mode + 2]:
            mode = i
    _screen(sketch[int(mode / 4) * (2 + TERMS) * lines :], lines, row, found)
    best = -1e300
    for line in range(lines):
        best = max(best, found[line])
    for line in range(lines):
        lows[line], highs[line] = STRIDE, 0
    enough = best + logs[mode + 2] + log(cut[0])
    for i in range(first, last, 4):
        least[0] = enough - max(logs[i], logs[i + 3])
        _screen(sketch[int(i / 4) * (2 + TERMS) * lines :], lines, row, found)
        _widen(found, lines, i, least, lows, highs)
    for line in range(lines):
        if lows[line] < highs[line]:
            entries, target = table[line * LANES * (2 + TERMS) * size :], after[int(shifts[line]) :]
            _move_and_weigh(entries, size, int(lows[line]), int(highs[line]), row, before, target)


def filter_rows(
    table: ndarray, sketch: ndarray, shifts: ndarray, lines: int, size: int, rows: ndarray,
    count: int, cut: ndarray, belief: ndarray, space: ndarray, edges: ndarray, out: ndarray,
    kept: ndarray, keeps: int,
) -> None:  # fmt: skip
    """Carry a belief over rows that share a table, and write each row's log density and score.

    A measured state's row has its density at each node, for each lane. Mass below ``cut`` is left
    out. ``edges`` gets the most mass that the first node and the last have held, and ``kept`` every
    belief if it ``keeps`` them.
    """
    before, after = belief[MARGIN:], space[MARGIN:]
    logs, rest = space[LANES * STRIDE :], space[(LANES + 1) * STRIDE :]
    for r in range(count):
        first, last = size - 1, 0  # A belief that has failed has no node, yet one is looked at.
        for i in range(size):
            if abs(before[i]) > cut[0]:
                first, last = min(first, i), i
        first, last = first - first % 4, last - last % 4 + 4
        low, high = max(first + int(shifts[0]), 0), min(last + int(shifts[lines - 1]), size)
        for lane in range(LANES):
            for i in range(low, high):
                after[lane * STRIDE + i] = 0.0

        if TERMS > 0:
            row = rows[r * LANES * 2 * TERMS :]
            _step_with_move(
                table, sketch, shifts, lines, size, first, last, cut, row, before, after, logs, rest
            )
        else:
            for line in range(lines):
                target = after[int(shifts[line]) :]
                _move(table[line * LANES * size :], size, first, last, before, target)
            densities = rows[r * LANES * size :]
            for lane in range(1, LANES):
                slopes, own = after[lane * STRIDE :], densities[lane * size :]
                for i in range(low, high):
                    slopes[i] = slopes[i] * densities[i] + after[i] * own[i]
            for i in range(low, high):
                after[i] *= densities[i]

        results = out[r * LANES :]
        for lane in range(LANES):
            total = 0.0
            for i in range(low, high):
                total += after[lane * STRIDE + i]
            results[lane] = total
            for i in range(size):
                before[lane * STRIDE + i] = 0.0
        share = nan
        if results[0] > 1e-200:
            share = 1 / results[0]
        for lane in range(1, LANES):
            score = results[lane] * share
            results[lane] = score
            for i in range(low, high):
                before[lane * STRIDE + i] = (after[lane * STRIDE + i] - score * after[i]) * share
        for i in range(low, high):
            before[i] = after[i] * share
        results[0] = -log(share)
        edges[0], edges[1] = max(edges[0], abs(before[0])), max(edges[1], abs(before[size - 1]))
        for i in range(keeps * size):
            kept[r * size + i] = before[i]

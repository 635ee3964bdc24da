"""A measurement beside its peer and its target, as a row of Markdown."""

from collections.abc import Callable

HEADER = "| Work | Ours | Peer | Ratio | Target | Met |\n|---|--:|--:|--:|---|---|"


def duration(seconds: float) -> str:
    for unit, size in [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{_rounded(seconds / size)} {unit}"
    return f"{_rounded(seconds / 1e-9)} ns"


def size(n_bytes: float) -> str:
    return f"{n_bytes:,.0f} B"


def faster(work: str, ours: float, peer: float, *, at_least: float | None) -> str:
    """A row whose ratio is the peer's time over ours."""
    cells = work, duration(ours), duration(peer), f"{_rounded(peer / ours)}x"
    if at_least is None:
        return _row(*cells, "none", "")
    return _row(*cells, f"at least {at_least:,g}x faster", _verdict(peer >= at_least * ours))


def within(
    work: str, ours: float, peer: float, *, at_most: float, show: Callable[[float], str] = duration
) -> str:
    """A row whose ratio is our cost over the peer's."""
    cells = work, show(ours), show(peer), f"{_rounded(ours / peer)}x"
    return _row(*cells, f"at most {at_most:g}x the cost", _verdict(ours <= at_most * peer))


def under(work: str, ours: float, *, seconds: float) -> str:
    """A row without a peer, whose target is a time."""
    return _row(
        work, duration(ours), "", "", f"at most {duration(seconds)}", _verdict(ours <= seconds)
    )


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"

"""Lists in words, and the footnotes of several fits with each matter said once."""

import re
from collections.abc import Mapping, Sequence

_NUMBER = re.compile(r"(?<![\w.])(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
#: Notes that begin with the same so many words are about the same matter.
OPENING = 3


def listed(items: Sequence[str], last: str = "and") -> str:
    """Join words as in "a, b and c"."""
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def abridged(names: Sequence[str], most: int = 4) -> str:
    """List the names of columns, or of many only the first and the last."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{names[0]}, ..., {names[-1]} ({len(names)} columns)"


def shared_notes(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Merge the notes of several fits, which are given by name, into one for each matter.

    Where notes differ only in their numbers, those are given in the order of the names.
    """
    matters: dict[tuple[str, ...], dict[tuple[str, ...], list[tuple[str, list[str]]]]] = {}
    for name, own in notes.items():
        for note in own:
            parts = _NUMBER.split(note)
            opening = tuple("#".join(parts[::2]).split()[:OPENING])
            matters.setdefault(opening, {}).setdefault(tuple(parts[::2]), []).append((name, parts))
    return [" ".join(map(_merged, wordings.values())) for wordings in matters.values()]


def _merged(notes: Sequence[tuple[str, list[str]]]) -> str:
    places = zip(*(parts for _, parts in notes), strict=True)
    text = "".join(parts[0] if len({*parts}) == 1 else " / ".join(parts) for parts in places)
    return f"{listed([name for name, _ in notes])}: {text}"

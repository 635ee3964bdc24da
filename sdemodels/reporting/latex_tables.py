"""A report as LaTeX tables that fit the width of a page. They need only booktabs."""

import math
import re
from collections.abc import Collection, Iterator, Sequence

from sdemodels.reporting.blocks import Block, Rows
from sdemodels.reporting.latex_math import symbol, with_greek
from sdemodels.reporting.latex_text import Typeset, escaped

#: The characters in a line of a plain article, at each size of type.
SIZES = {r"\small": 72, r"\footnotesize": 79, r"\scriptsize": 88}
#: A longer heading or label is wrapped.
LONGEST_HEADING, LONGEST_LABEL = 11, 40
#: A table cannot run over a page, so a longer one is cut.
MOST_ROWS = 44
_NUMBER = re.compile(r"(\(?)(-?)(\d+(?:\.\d+)?|inf)(?:e([-+]\d+))?(\)?)")
_WORDS = {"-": "--", "chi2": r"\(\chi^2\)"}
_HEADINGS = {"z": r"\(z\)", "t": r"\(t\)", "P>|z|": r"\(P>|z|\)", "P>|t|": r"\(P>|t|\)"}


def latex_report(
    title: str, facts: Rows, blocks: Sequence[Block], notes: Sequence[str], symbols: Collection[str]
) -> str:
    """Write the parts of a report, with the parameters that ``symbols`` names as mathematics."""
    lines = [r"\begin{center}", rf"\textbf{{{escaped(title)}}}\par\nopagebreak\smallskip"]
    lines += [r"\small\setlength{\tabcolsep}{2pt}", *_facts(facts)]
    parts = [part for block in blocks for part in block.cut(_width, max(SIZES.values()))]
    for k, part in enumerate(parts, start=1):
        # The next table's rule closes a short one, but a page may end after a long one.
        lines += _table(part, symbols, is_closed=k == len(parts) or len(part.headers) > 1)
    lines.append(r"\nopagebreak\footnotesize\raggedright")
    for count, note in enumerate(notes, start=1):
        lines.append(rf"\textsuperscript{{{count}}}\,{with_greek(note, symbols)}\par")
    return "\n".join([*lines, r"\end{center}"])


def _facts(facts: Rows) -> Iterator[str]:
    """A row holds one fact, or two side by side. The values wrap."""
    yield r"\begin{tabular*}{\linewidth}{@{}lp{0.34\linewidth}@{\extracolsep{\fill}}lr@{}}"
    yield r"\toprule"
    if all(len(row) == 2 for row in facts):  # Only a row with all four columns can stretch.
        yield r"&&& \\[-\normalbaselineskip]"
    for label, value, *more in facts:
        text = rf"\raggedright {escaped(value)}"
        if more:
            yield rf"{escaped(label)} & {text} & {escaped(more[0])} & {_cell(more[1], ())} \\"
        else:
            yield rf"{escaped(label)} & \multicolumn{{3}}{{p{{0.75\linewidth}}@{{}}}}{{{text}}} \\"
    yield r"\end{tabular*}\par\nopagebreak"


def _width(block: Block) -> int:
    """Count the characters across a table, with its long headings and labels wrapped."""
    width = min(max(len(row[0]) for row in block.rows), LONGEST_LABEL)
    for j in range(1, len(block.rows[0])):
        cells = [row[j] for i, row in enumerate(block.rows) if i not in block.headers]
        # A power of ten and a minus sign are wider than as typed, and letters wider than digits.
        body = [len(cell) + ("e-" in cell or "e+" in cell) for cell in cells]
        heading = [math.ceil(1.15 * len(line)) for line in _wrapped(block.rows[0][j])]
        width += max(body + heading) + 1
    return width


def _wrapped(heading: str) -> list[str]:
    """Break a long heading before a bracket, and then between words or at capitals."""
    if len(heading) <= LONGEST_HEADING or isinstance(heading, Typeset):
        return [heading]
    lines = [""]
    for word in re.split(r"(?<=, )|(?<=[^=] )(?!=)|(?<=[a-z-])(?=[A-Z])", heading):
        if lines[-1] and len(lines[-1] + word.rstrip()) > LONGEST_HEADING:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]


def _table(block: Block, symbols: Collection[str], is_closed: bool) -> Iterator[str]:
    rows, width = block.rows, _width(block)
    size = next((size for size, most in SIZES.items() if width <= most), r"\scriptsize")
    is_long = max(len(row[0]) for row in rows) > LONGEST_LABEL
    columns = (r"p{0.45\linewidth}" if is_long else "l") + r"@{\extracolsep{\fill}}"
    begin = (
        rf"{size}\begin{{tabular*}}{{\linewidth}}{{@{{}}{columns}{'r' * (len(rows[0]) - 1)}@{{}}}}"
    )
    end = [r"\bottomrule", r"\end{tabular*}\par\smallskip"]
    header, count = [], 0
    for i, cells in enumerate(rows):
        if i in block.headers:
            headings = [_cell(cells[0], symbols), *(_heading(c, symbols) for c in cells[1:])]
            header = [" & ".join(headings) + r" \\", r"\midrule"]
        # A row without a label belongs to the one above it.
        if not i or (count >= MOST_ROWS and cells[0]):
            yield from [*(end if i else ()), begin, r"\toprule", *header]
            count = 0
        elif i in block.headers:  # The columns are those above, so only the label is new.
            yield r"\midrule"
            yield rf"\multicolumn{{{len(cells)}}}{{@{{}}l}}{{\textit{{{escaped(cells[0])}}}}} \\"
        if i not in block.headers:
            yield " & ".join(_cell(cell, symbols) for cell in cells) + r" \\"
        count += 1
    yield from end if is_closed else [r"\end{tabular*}\par"]


def _heading(text: str, symbols: Collection[str]) -> str:
    lines = [_HEADINGS.get(line) or _cell(line, symbols) for line in _wrapped(text)]
    if len(lines) == 1:
        return lines[0]
    stacked = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def _cell(text: str, symbols: Collection[str]) -> str:
    """Write a parameter as its symbol, and a number with a true minus sign and a power of ten."""
    if isinstance(text, Typeset):
        return text.latex
    if text in symbols:
        name, dot, term = text.partition(".")  # A formula's coefficient has its term after a dot.
        return rf"\({symbol(name)}\)" + (f": {escaped(term)}" if dot else "")
    if not (match := _NUMBER.fullmatch(text)):
        return _WORDS.get(text) or with_greek(text, symbols)
    opening, sign, digits, power, closing = match.groups()
    if not (sign or power or digits == "inf"):
        return text
    digits = digits.replace("inf", r"\infty") + (rf"{{\cdot}}10^{{{int(power)}}}" if power else "")
    return rf"{opening}\({sign}{digits}\){closing}"

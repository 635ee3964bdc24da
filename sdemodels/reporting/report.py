"""A report of tables and notes, as text, HTML, LaTeX or CSV. Every cell stays plain text."""

import csv
import html
import io
import math
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

WIDTH = 78
#: A lone sign counts, as it stands for a number that is missing.
_SIGNED_NUMBER = re.compile(r"[+-](inf|[\d.]+(e[+-]?\d+)?%?)?")
Rows = Sequence[Sequence[str]]


def _greek(letter: str) -> str:
    """The capitals that LaTeX lacks look like Latin ones."""
    word = unicodedata.name(letter).split("LETTER ")[1].split(" WITH")[0].split()[-1].lower()
    word = word.replace("lamda", "lambda")
    if word == "omicron" or (
        letter.isupper()
        and letter not in "\u0393\u0394\u0398\u039b\u039e\u03a0\u03a3\u03a5\u03a6\u03a8\u03a9"
    ):
        latin = {"eta": "h", "rho": "p", "chi": "x"}.get(word, word[0])
        return latin.upper() if letter.isupper() else latin
    return rf"\ensuremath{{\{word.capitalize() if letter.isupper() else word}}}"


_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
    | {"\u2264": r"\ensuremath{\le}", "\u2265": r"\ensuremath{\ge}", "\u2212": r"\ensuremath{-}"}
    | {chr(code): _greek(chr(code)) for code in [*range(0x391, 0x3A2), *range(0x3A3, 0x3CA)]}
)


def number(value: float, digits: int = 4) -> str:
    """At least ``digits`` significant digits, so that small units do not print as zero."""
    if math.isnan(value):
        return "-"
    if value == 0 or not 1e-3 <= abs(value) < 1e6:
        return f"{value:.{digits - 1}e}" if value else "0"
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(value))), digits)}f}"


class Report(Summary):
    """A statsmodels ``Summary``: a title, labelled facts, tables with a header row, and notes."""

    def __init__(
        self, title: str, facts: Rows, tables: Sequence[Rows], notes: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.title, self.notes = title, list(notes)
        self._facts, self._grids = facts, list(tables)
        self.tables = [SimpleTable([[*row, "", ""][:4] for row in facts], title=title)]
        self.tables += [SimpleTable(grid[1:], headers=grid[0]) for grid in tables]

    def __repr__(self) -> str:
        return self.as_text()

    def as_text(self) -> str:
        """Write the report for a terminal.

        Returns
        -------
        str
            Lines of 78 characters, or wider if a table needs it.
        """
        width = max([WIDTH, *(len(_align(rows)[0]) for rows, _ in self._blocks())])
        lines = [self.title.center(width).rstrip(), "=" * width, *self._fact_lines(width)]
        for rows, headers in self._blocks():
            for i, line in enumerate(_align(rows, width)):
                lines += ["=" * width, line, "-" * width] if i in headers else [line.rstrip()]
        lines.append("=" * width)
        for count, note in enumerate(self._notes(), start=1):
            lines += textwrap.wrap(f"[{count}] {note}", width, subsequent_indent="    ")
        return "\n".join(lines)

    def as_html(self) -> str:
        """Write the report as HTML.

        Returns
        -------
        str
            Tables and paragraphs, to place within a page.
        """

        def row(cells: Sequence[str], tags: Sequence[str], style: str = "") -> str:
            span = {1: ' colspan="3"'} if len(cells) == 2 and style else {}
            parts = [
                f"<{tag}{span.get(j, '')}{style}>{html.escape(cell)}</{tag}>"
                for j, (cell, tag) in enumerate(zip(cells, tags, strict=False))
            ]
            return f"<tr>{''.join(parts)}</tr>"

        lines = ['<table class="simpletable">', f"<caption>{html.escape(self.title)}</caption>"]
        lines += [row(cells, ["th", "td"] * 2, ' style="text-align:left"') for cells in self._facts]
        for header, *rows in self._grids:
            lines += ["</table>", '<table class="simpletable">', row(header, ["th"] * len(header))]
            lines += [row(cells, ["th", *["td"] * len(cells)]) for cells in rows]
        notes = [f"<p>{html.escape(note)}</p>" for note in self._notes()]
        return "\n".join([*lines, "</table>", *notes])

    def as_latex(self) -> str:
        """Write the report as LaTeX.

        Returns
        -------
        str
            Tables for a document that loads booktabs, as statsmodels' are.
        """

        def row(cells: Sequence[str]) -> str:
            return (
                " & ".join(
                    re.sub(r"^-(?=\d)", r"\\ensuremath{-}", cell.translate(_LATEX))
                    for cell in cells
                )
                + r" \\"
            )

        lines = [r"\begin{center}", rf"\textbf{{{self.title.translate(_LATEX)}}}\par\smallskip"]
        lines += [r"\begin{tabular}{llll}", r"\toprule"]
        for label, value, *more in self._facts:
            wide = rf"{label.translate(_LATEX)} & \multicolumn{{3}}{{p{{0.65\linewidth}}}}"
            lines.append(
                row([label, value, *more]) if more else rf"{wide}{{{value.translate(_LATEX)}}} \\"
            )
        for rows, headers in self._blocks():
            is_wide = len(_align(rows)[0]) > WIDTH - 8
            size = r"\scriptsize\setlength{\tabcolsep}{3pt}" if is_wide else ""
            lines += [r"\bottomrule", rf"\end{{tabular}}\par\smallskip{size}"]
            lines.append(rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}")
            for i, cells in enumerate(rows):
                rule = r"\midrule" if i else r"\toprule"
                lines += [rule, row(cells), r"\midrule"] if i in headers else [row(cells)]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{center}"]
        return "\n".join(lines + [f"\n{note.translate(_LATEX)}" for note in self._notes()])

    def as_csv(self) -> str:
        """Write the report as comma-separated values.

        Returns
        -------
        str
            The title, the facts, the tables and the notes, one after another. Text that a
            spreadsheet would run as a formula has an apostrophe put before it.
        """
        text = io.StringIO()
        rows = [[self.title], *self._facts, *(row for grid in self._grids for row in grid)]
        rows += [[note] for note in self._notes()]
        csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
        return text.getvalue()

    def _blocks(self) -> list[tuple[Rows, set[int]]]:
        """Neighbouring tables with the same columns share them: their rows, and their headers."""
        blocks = []
        for _, alike in groupby(self._grids, key=lambda grid: tuple(grid[0][1:])):
            rows, headers = list[Sequence[str]](), set()
            for grid in alike:
                headers.add(len(rows))
                rows += grid
            blocks.append((rows, headers))
        return list(blocks)

    def _notes(self) -> list[str]:
        return self.notes + ([self.extra_txt] if self.extra_txt else [])

    def _fact_lines(self, width: int) -> list[str]:
        """A row holds one fact, which may wrap, or two side by side."""
        indent = max(len(row[0]) for row in self._facts) + 2
        lines = []
        for label, value, *more in self._facts:
            left = label.ljust(indent)
            if more:
                right = more[0] + more[1].rjust(30 - len(more[0]))
                lines.append(f"{left}{value}  ".ljust(width - len(right)) + right)
            else:
                lines += textwrap.wrap(
                    value, width, initial_indent=left, subsequent_indent=" " * indent
                )
        return lines


def _inert(cell: str) -> str:
    """Mark text as text where a spreadsheet would take it for a formula. Numbers stay numbers."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _SIGNED_NUMBER.fullmatch(cell) else cell


def _align(grid: Rows, width: int = 0) -> list[str]:
    """The first column to the left and the others to the right, spread over ``width``."""
    first, *others = (max(map(len, column)) for column in zip(*grid, strict=True))
    gap = max(2, min(6, (width - first - sum(others)) // len(others)))
    first = max(first, width - sum(others) - gap * len(others))
    return [
        row[0].ljust(first)
        + "".join(c.rjust(w + gap) for c, w in zip(row[1:], others, strict=True))
        for row in grid
    ]

"""A report of tables and notes, as text, HTML, LaTeX or CSV. Every cell stays plain text."""

import csv
import html
import io
import math
import textwrap
from collections.abc import Sequence

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

WIDTH = 78
Rows = Sequence[Sequence[str]]

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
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
        grids = [_align(grid) for grid in self._grids]
        width = max([WIDTH, *(len(grid[0]) for grid in grids)])
        lines = [self.title.center(width).rstrip(), "=" * width, *self._fact_lines(width)]
        for grid in self._grids:
            header, *rows = _align(grid, width)
            lines += ["=" * width, header, "-" * width, *rows]
        lines.append("=" * width)
        for count, note in enumerate(self._notes(), start=1):
            lines += textwrap.wrap(f"[{count}] {note}", width, subsequent_indent="    ")
        return "\n".join(lines)

    def as_html(self) -> str:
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
        """Tables for the booktabs package, as statsmodels' are."""

        def row(cells: Sequence[str]) -> str:
            return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

        lines = [r"\begin{center}", rf"\textbf{{{self.title.translate(_LATEX)}}}\par\smallskip"]
        lines += [r"\begin{tabular}{llll}", r"\toprule"]
        for label, value, *more in self._facts:
            wide = rf"{label.translate(_LATEX)} & \multicolumn{{3}}{{p{{0.65\linewidth}}}}"
            lines.append(
                row([label, value, *more]) if more else rf"{wide}{{{value.translate(_LATEX)}}} \\"
            )
        for header, *rows in self._grids:
            lines += [r"\bottomrule", r"\end{tabular}\par\smallskip"]
            lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", row(header), r"\midrule"]
            lines += map(row, rows)
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{center}"]
        return "\n".join(lines + [f"\n{note.translate(_LATEX)}" for note in self._notes()])

    def as_csv(self) -> str:
        text = io.StringIO()
        rows = [[self.title], *self._facts, *(row for grid in self._grids for row in grid)]
        csv.writer(text, lineterminator="\n").writerows([*rows, *([n] for n in self._notes())])
        return text.getvalue()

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

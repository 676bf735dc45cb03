"""Reports as text, HTML, LaTeX or Markdown. Users' text stays text in each."""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd
from tabulate import tabulate

from .. import checks
from . import latex
from .page import Grid, Page, Table
from .wrapping import fold

__all__ = ["Excerpt", "Page", "Report", "Table"]

# In letters: a terminal's line; a cell, past which it folds; the room that rows' names always
# keep; and the space between columns.
WIDTH = 80
_MOST_CELL = 26
_LEAST_LABEL = 20
_GAP = 2
# A double holds no more.
_MOST_DIGITS = 15


class Report(ABC):
    """Prints as text, and shows as HTML in a notebook.

    Each `as_...` method takes `digits`, the number of decimals. By default each column has as
    many as it needs.
    """

    @abstractmethod
    def _page(self) -> Page: ...

    @property
    def tables(self) -> list[pd.DataFrame]:
        """The tables in the order shown, whole and unrounded. Each has `attrs["title"]`."""
        frames = []
        for table in self._page().tables:
            frames.append(table.frame.copy())
            frames[-1].attrs["title"] = table.title
        return frames

    def only(self, *positions: int) -> Excerpt:
        """Some of the tables, by their positions in `tables`, without the facts and notes.

        Parameters
        ----------
        *positions : int
            From 0.

        Returns
        -------
        Report

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> len(sdr("M ~ L + S", datasets.load_mussels()).summary().only(0).tables)
        1
        """
        page = self._page()
        last = len(page.tables) - 1
        chosen = [page.tables[checks.integer("position", i, 0, last)] for i in positions]
        return Excerpt(Page(page.title, tables=chosen))

    def as_text(self, *, digits: int | None = None) -> str:
        """Plain text, within 80 columns.

        Parameters
        ----------
        digits : int, optional
            The number of decimals.

        Returns
        -------
        str

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels())
        >>> fit.effects().as_text(digits=2).splitlines()[0]
        'Average marginal effects'
        """
        page = self._page()
        indent = min(max(map(len, page.facts), default=0) + 3, WIDTH // 3)
        lines = [*fold(page.title, WIDTH), "=" * WIDTH]
        for label, value in page.facts.items():
            lines += _hanging(f"{label}: ".ljust(indent), value, indent)
        for table in map(Table.previewed, page.tables):
            grid = table.grid(_digits(digits))
            if table.errors is not None and sum(_widths(grid)) > WIDTH - _LEAST_LABEL:
                grid = grid.stacked()
            lines += ["", *fold(table.title, WIDTH), _text_table(grid)]
        lines.append("=" * WIDTH)
        for note in page.notes:
            lines += _hanging("* ", note, 2)
        return "\n".join(lines)

    def as_html(self, *, digits: int | None = None) -> str:
        """An HTML fragment.

        Parameters
        ----------
        digits : int, optional
            The number of decimals.

        Returns
        -------
        str

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels())
        >>> "<h3>Average marginal effects</h3>" in fit.effects().as_html()
        True
        """
        page = self._page()
        facts = "".join(
            f'<tr><th style="text-align: left; vertical-align: top">{html.escape(label)}</th>'
            f'<td style="text-align: left">{html.escape(value)}</td></tr>'
            for label, value in page.facts.items()
        )
        parts = [f"<h3>{html.escape(page.title)}</h3>", f"<table>{facts}</table>"]
        for table in map(Table.previewed, page.tables):
            parts += [f"<h4>{html.escape(table.title)}</h4>"] * bool(table.title)
            parts.append(_markup(table.grid(_digits(digits)), "unsafehtml", _html))
        parts += [f"<p><small>{html.escape(note)}</small></p>" for note in page.notes]
        body = re.sub(
            r'<(t[dh])\b(?: style="([^"]*)")?',
            r'<\1 style="padding: 0.15em 0.7em; \2"',
            "\n".join(parts),
        )
        body = body.replace('0.7em; "', '0.7em; text-align: left"')
        # These classes keep a notebook from reading $ in a name as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="max-width: 50em">\n{body}\n</div>'
        )

    def as_latex(
        self, *, caption: str | None = None, label: str | None = None, digits: int | None = None
    ) -> str:
        r"""A LaTeX fragment, which needs ``\usepackage{booktabs}``.

        A table too wide or too long for a page is continued below itself.

        Parameters
        ----------
        caption, label : str, optional
            With either, the report is a numbered `table` float. The caption is plain text.
        digits : int, optional
            The number of decimals.

        Returns
        -------
        str

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> summary = sdr("M ~ L + S", datasets.load_mussels()).summary()
        >>> print(summary.as_latex(caption="Mussels", label="tab:m").splitlines()[1])
        \caption{Mussels}\label{tab:m}
        """
        return latex.render(self._page(), caption, label, _digits(digits))

    def as_markdown(self, *, digits: int | None = None) -> str:
        """Markdown with pipe tables.

        Parameters
        ----------
        digits : int, optional
            The number of decimals.

        Returns
        -------
        str

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels())
        >>> fit.effects().as_markdown().splitlines()[0]
        '### Average marginal effects'
        """
        page = self._page()
        facts = [
            f"- **{_markdown(label)}:** {_markdown(text)}" for label, text in page.facts.items()
        ]
        parts = [f"### {_markdown(page.title)}", "\n".join(facts)]
        for table in page.tables:
            parts += [f"**{_markdown(table.title)}**"] * bool(table.title)
            parts.append(_markup(table.grid(_digits(digits)), "pipe", _markdown))
        # A note may open with a name such as "- x" or "1. x", which would start a list.
        parts += [re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _markdown(note)) for note in page.notes]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()


@dataclass(frozen=True, eq=False, repr=False)
class Excerpt(Report):
    """Some tables of another report."""

    page: Page

    def _page(self) -> Page:
        return self.page


def _digits(digits: int | None) -> int | None:
    return None if digits is None else checks.integer("digits", digits, 0, _MOST_DIGITS)


def _html(text: str) -> str:
    return html.escape(" ".join(text.split()))


def _markdown(text: str) -> str:
    escaped = html.escape(" ".join(text.split()), quote=False)
    return re.sub(r"[\\`*_\[\]|$~#]", r"\\\g<0>", escaped)


def _markup(grid: Grid, style: str, escape: Callable[[str], str]) -> str:
    rows = [list(map(escape, row)) for row in grid.rows]
    for i, row in enumerate(rows):
        row[0] = "&emsp;" * grid.is_indented(i) + row[0]
    header = list(map(escape, grid.header))
    aligned = ["left"] + ["right"] * (len(header) - 1) if rows else None
    return tabulate(rows, header, style, disable_numparse=True, colalign=aligned)


def _hanging(first: str, text: str, indent: int) -> list[str]:
    lines = [" " * indent + line for line in fold(text, WIDTH - indent)] or [""]
    if len(first) > indent:
        return [*fold(first, WIDTH), *lines]
    return [first + lines[0][indent:], *lines[1:]]


def _widths(grid: Grid) -> list[int]:
    return [
        _GAP + max((len(line) for cell in column for line in fold(cell, _MOST_CELL)), default=0)
        for column in grid.columns[1:]
    ]


def _text_table(grid: Grid) -> str:
    """A name too long for its column has a line to itself, so that it stays whole. A table that
    is still too wide continues below itself."""
    labels = [grid.header[0]]
    labels += [
        "  " * grid.is_indented(i) + " ".join(row[0].split()) for i, row in enumerate(grid.rows)
    ]
    widths = _widths(grid)
    first = min(max(map(len, labels)), max(WIDTH - sum(widths), _LEAST_LABEL))
    parts = []
    done = 0
    for panel in grid.panels([first, *widths], WIDTH):
        own = widths[done : done + len(panel.header) - 1]
        done += len(own)
        header, *rows = (
            _text_row(label, first, cells[1:], own)
            for label, cells in zip(labels, [panel.header, *panel.rows], strict=True)
        )
        parts.append("\n".join([header, "-" * (first + sum(own)), *rows]))
    return "\n\n".join(parts)


def _text_row(label: str, first: int, cells: Sequence[str], widths: Sequence[int]) -> str:
    lines = []
    if len(label) > first:
        lines = [label] if len(label) <= WIDTH else fold(label, WIDTH)
        label = ""
    for pieces in zip_longest([label], *(fold(cell, _MOST_CELL) for cell in cells), fillvalue=""):
        line = pieces[0].ljust(first) + "".join(map(str.rjust, pieces[1:], widths, strict=True))
        lines.append(line.rstrip())
    return "\n".join(filter(None, lines))

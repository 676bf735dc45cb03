"""What a report says: facts, tables of unrounded numbers, and notes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .numbers import common_format, is_finite, number, probability

# These share their units, and so their format.
_INTERVAL = ("estimate", "refined", "loading", "std_error", "se", "lower", "upper")
# A test statistic smaller than this is as good as zero.
_FINEST_STATISTIC = 0.01


@dataclass(frozen=True)
class Grid:
    """Formatted cells. The first column labels the rows; `headings` are rows that open a part."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    headings: frozenset[int] = frozenset()

    @property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(self.header, *self.rows, strict=True))

    def stacked(self) -> Grid:
        """With what ends a cell in parentheses moved to a row below, which has no label."""
        rows: list[Sequence[str]] = []
        headings = set()
        for i, (label, *cells) in enumerate(self.rows):
            if i in self.headings:
                headings.add(len(rows))
            upper, lower = zip(*(cell.partition(" (")[::2] for cell in cells), strict=True)
            if any(lower) and all(re.fullmatch(r"[\d.e+-]+\)|", one) for one in lower):
                rows += [[label, *upper], ["", *(one and f"({one}" for one in lower)]]
            else:
                rows.append([label, *cells])
        return Grid(self.header, rows, frozenset(headings))

    def is_indented(self, row: int) -> bool:
        return bool(self.headings) and row not in self.headings

    def panels(self, widths: Sequence[float], room: float) -> list[Grid]:
        """As few grids as fit the room, each with the labels of the rows."""
        chosen = [[0]]
        for j in range(1, len(self.header)):
            if len(chosen[-1]) > 1 and sum(widths[i] for i in chosen[-1]) + widths[j] > room:
                chosen.append([0])
            chosen[-1].append(j)
        return [
            Grid(
                [self.header[j] for j in panel],
                [[row[j] for j in panel] for row in self.rows],
                self.headings,
            )
            for panel in chosen
        ]


@dataclass(frozen=True, eq=False)
class Table:
    """A frame, formatted only on output. Its cells may mix numbers and text.

    Attributes
    ----------
    pvalues
        Whether every column holds p-values, and not only those named "pvalue...".
    errors
        Of the frame's shape: standard errors, to follow each number in parentheses.
    preview
        The positions of the rows to show on a screen, if not all.
    """

    title: str
    frame: pd.DataFrame
    pvalues: bool = False
    errors: pd.DataFrame | None = None
    preview: Sequence[int] | None = None

    @classmethod
    def of(cls, title: str, frame: pd.DataFrame, **options: Any) -> Table:
        """A table that later changes to the frame do not reach."""
        return cls(title, frame.copy(), **options)

    def previewed(self) -> Table:
        if self.preview is None:
            return self
        rows = list(self.preview)
        title = f"{self.title}: {len(rows)} of {len(self.frame):,} rows. See .tables for them all."
        errors = None if self.errors is None else self.errors.iloc[rows]
        return Table(title, self.frame.iloc[rows], self.pvalues, errors)

    def grid(self, digits: int | None = None) -> Grid:
        """With `digits` decimals, or as many as each column needs."""
        index = self.frame.index
        columns = [self._cells(j, digits) for j in range(self.frame.shape[1])]
        header = [label_text(name) for name in (index.names[-1] or "", *self.frame.columns)]
        rows: list[list[str]] = []
        headings = set()
        part = None
        for label, *cells in zip(index, *columns, strict=True):
            if index.nlevels > 1:
                if label[:-1] != part:
                    part = label[:-1]
                    headings.add(len(rows))
                    rows.append([label_text(part), *[""] * len(cells)])
                label = label[-1]
            rows.append([label_text(label), *cells])
        return Grid(header, rows, frozenset(headings))

    def _cells(self, j: int, digits: int | None) -> list[str]:
        values = self.frame.iloc[:, j].tolist()
        if self.pvalues or str(self.frame.columns[j]).startswith("pvalue"):
            return [probability(value, digits) for value in values]
        numbers = [value for value in values if is_finite(value)]
        is_count = self.frame.columns[j] == "df" and all(value % 1 == 0 for value in numbers)
        if is_count or all(isinstance(value, int | np.integer) for value in numbers):
            style = ".0f"
        else:
            style = self._format(j) if digits is None else f".{digits}f"
        cells = [number(value, style) for value in values]
        if self.errors is None:
            return cells
        errors = [number(error, style) for error in self.errors.iloc[:, j]]
        return [f"{x} ({error})" if error else x for x, error in zip(cells, errors, strict=True)]

    def _format(self, j: int) -> str:
        """Estimates show two digits of their least standard error."""
        frame = self.frame
        name = frame.columns[j]
        values = frame.iloc[:, j].tolist()
        errors = []
        if self.errors is not None:
            values = frame.to_numpy().ravel().tolist()
            errors = self.errors.to_numpy().ravel().tolist()
        if name == "statistic":
            return common_format(values, finest=_FINEST_STATISTIC)
        if name == "df":
            return ".1f"
        if name in _INTERVAL:
            values = [x for key, column in frame.items() if key in _INTERVAL for x in column]
            errors = [x for key in ("std_error", "se") for x in frame.get(key, ())]
        positive = [error for error in errors if is_finite(error) and error > 0]
        return common_format(values, min(positive) / 10 if positive else None)


@dataclass(frozen=True, eq=False)
class Page:
    title: str
    facts: Mapping[str, str] = field(default_factory=dict)
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()


def label_text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)

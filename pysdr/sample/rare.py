"""The rare rows that an even subsample would lose, and the strata that keep them.

A cell is a set of rows: a class of the response, a level of a factor, a group, or the far tail
of a variable. A cell that would get too few rows in an even subsample is a stratum of its own.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..numerics.arrays import Array
from ..numerics.empirical import mean_and_sd
from .resampling import stratified
from .slicing import members

# A normal variable lies this many standard deviations out once in 500 million rows, so
# well-behaved data have no such cell. A 0/1 variable does if under 2.7% of it is 1.
TAIL_SDS = 6
# For each kind of cell: the share of a subsample that is set aside for all the cells of that
# kind, and the rows that are enough for one. Our choice. Classes get most, since the rows of the
# rarer class set the precision of a fit; tails get least, since they may be errors.
_RESERVED = {"class": (0.1, 500), "level": (0.2, 50), "tail": (0.05, 50), "outlier": (0.01, 50)}


class Rows(Protocol):
    """The parts of a `Sample` that are read here."""

    @property
    def columns(self) -> Sequence[Array] | Array: ...
    @property
    def roles(self) -> Array: ...
    @property
    def y(self) -> Array: ...
    @property
    def classes(self) -> tuple[int, ...]: ...
    @property
    def events(self) -> Array | None: ...
    @property
    def groups(self) -> Array | None: ...
    @property
    def linear_part(self) -> Array: ...
    @property
    def frequencies(self) -> Array: ...


class Cell(NamedTuple):
    """`kind` is "class" or "outlier" for a response, and "level" or "tail" for a predictor."""

    kind: str
    variable: str
    value: int


@dataclass(frozen=True, eq=False)
class Cells:
    """Says which cells a row lies in, in the same way for every partition of the rows.

    `means` and `sds` are of the predictors and then the linear part. `responses` holds the mode,
    the mean and the sd of each response. Every partition is sent a copy, so it must stay small.
    """

    means: Array
    sds: Array
    responses: list[tuple[float, float, float]]

    def of(self, rows: Rows) -> Iterator[tuple[Cell, Array]]:
        """Each cell, with the positions of its rows."""
        for j, (y, classes) in enumerate(zip(rows.y.T, rows.classes, strict=True)):
            if classes:
                yield from _by_code("class", f"response {j}", y)
                continue
            mode, mean, sd = self.responses[j]
            # This cell is rare if nearly all the response is tied, as with counts of zero.
            yield Cell("class", f"response {j}", 0), np.flatnonzero(y != mode)
            yield from _tails("outlier", f"response {j}", y, mean, sd)
        if rows.events is not None:
            yield from _by_code("class", "event", rows.events)
        if rows.groups is not None:
            yield from _by_code("level", "group", rows.groups)
        for factor in np.unique(rows.roles[rows.roles >= 0]).tolist():
            level = np.zeros(len(rows.y), np.intp)
            for code, j in enumerate(np.flatnonzero(rows.roles == factor).tolist(), 1):
                level[rows.columns[j] > 0] = code
            yield from _by_code("level", f"factor {factor}", level)
        for j, column in enumerate([*rows.columns, *rows.linear_part.T]):
            if j >= len(rows.roles) or rows.roles[j] < 0:
                yield from _tails("tail", f"column {j}", column, self.means[j], self.sds[j])

    def sizes(self, rows: Rows) -> Counter[Cell]:
        """The observations in each cell that has any."""
        frequencies = rows.frequencies
        return +Counter({cell: int(frequencies[own].sum()) for cell, own in self.of(rows)})

    def strata(self, rows: Rows, rare: Mapping[Cell, int]) -> Array:
        """For each row: 0, or the number from 1 of the last of the `rare` cells that holds it."""
        numbers = {cell: number for number, cell in enumerate(rare, 1)}
        strata = np.zeros(len(rows.y), np.intp)
        for cell, own in self.of(rows) if rare else ():
            if cell in numbers:
                strata[own] = np.maximum(strata[own], numbers[cell])
        return strata


def mode_mean_and_sd(values: Array, weights: Array) -> tuple[float, float, float]:
    """Of a response's distinct values."""
    mean, sd = mean_and_sd(values, weights)
    return values[weights.argmax()], float(mean), float(sd)


def _by_code(kind: str, variable: str, codes: Array) -> Iterator[tuple[Cell, Array]]:
    small = codes.astype(np.min_scalar_type(int(codes.max())))
    for code, own in enumerate(members(small)):
        yield Cell(kind, variable, code), own


def _tails(
    kind: str, variable: str, values: Array, mean: float, sd: float
) -> Iterator[tuple[Cell, Array]]:
    if sd > 0:
        far = (values < mean - TAIL_SDS * sd) | (values > mean + TAIL_SDS * sd)
        yield Cell(kind, variable, 0), np.flatnonzero(far)


def rare_cells(sizes: Mapping[Cell, int], n: int, most: int) -> dict[Cell, int]:
    """The cells that `most` of n observations would stint, largest first, and the rows for each."""
    cells_of_kind = Counter(cell.kind for cell in sizes)
    rare = {}
    for cell in sorted(sizes, key=lambda cell: (-sizes[cell], cell)):
        share, enough = _RESERVED[cell.kind]
        others = max(cells_of_kind[cell.kind] - 1, 1)
        wanted = int(np.clip(share * most / others, 1, enough))
        if sizes[cell] * most / n < wanted:
            rare[cell] = wanted
    # With more rare cells than there is room for, the smallest have the first claim.
    surplus = max(len(rare) - most // 2, 0)
    return dict(list(rare.items())[surplus:])


def one_sided(rare: Mapping[Cell, int]) -> dict[Cell, int]:
    """The rare classes if there are any, and otherwise the rare cells of the predictors.

    Selecting rows by y alone, or by x alone, leaves y independent of x given B'x. Selecting
    by both would make them dependent (Berkson's bias), unless weights undid it.
    """
    classes = {cell: rows for cell, rows in rare.items() if cell.kind == "class"}
    return classes or {cell: rows for cell, rows in rare.items() if cell.kind != "outlier"}


def pilot_rows(y: Array, classes: int, most: int) -> Array:
    """At most `most` positions, evenly spaced except that rare classes of `y` are kept."""
    if len(y) <= most:
        return np.arange(len(y))
    codes = np.unique(y, return_inverse=True)[1]
    if not classes:
        codes = (codes != np.bincount(codes).argmax()).astype(np.intp)
    sizes = {Cell("class", "", code): size for code, size in enumerate(np.bincount(codes).tolist())}
    if not classes:
        del sizes[Cell("class", "", 0)]
    rare = rare_cells(sizes, len(y), most)
    stratum_of_code = np.zeros(codes.max() + 1, np.intp)
    stratum_of_code[[cell.value for cell in rare]] = np.arange(1, len(rare) + 1)
    return stratified(stratum_of_code[codes], list(rare.values()), most)[0]

"""Evaluated factors to the columns of a matrix. formulaic supplies the contrasts."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array, blocks
from ..sample.sample import CROSSED, NUMERIC, PRODUCT
from .expressions import Value
from .formula import Factor, Term

# Rows that are copied together, few enough to stay in a processor's cache.
_CACHED_ROWS = 4096


class Column(NamedTuple):
    """A column's name, the position of its term, and its role (see `Source`)."""

    name: str
    term: int
    role: int


@dataclass(frozen=True, eq=False)
class Coding:
    """Contrasts other than with the first level: the (levels, columns) `matrix`."""

    suffixes: list[str]
    matrix: Array

    @classmethod
    def of(cls, factor: Factor, contrasts: Any, levels: pd.Index) -> Coding:
        if len(levels) == 1:
            return cls([], np.zeros((1, 0)))
        try:
            contrasts = contrasts() if isinstance(contrasts, type) else contrasts
            if not isinstance(contrasts, Contrasts):
                contrasts = CustomContrasts(contrasts)
            matrix = np.asarray(contrasts.get_coding_matrix(levels.tolist()), float)
            fields = contrasts.get_coding_column_names(levels.tolist())
            pattern = contrasts.get_factor_format(levels.tolist())
        except Exception as error:
            raise SDRError(
                f"The contrasts in {factor.label} do not fit the levels in the rows used "
                f"({error}). Give one such as Treatment('level') or Sum, and an order as levels=."
            ) from error
        return cls([pattern.format(name="", field=field) for field in fields], matrix)


class _Piece(NamedTuple):
    """One column of one factor. `key` picks it from the value, or maps levels to numbers."""

    factor: Factor
    suffix: str
    key: str | int | Array

    def of(self, value: Value) -> Array:
        if value.levels is None:
            return value.columns[str(self.key)]
        codes = value.levels.codes
        return codes == self.key if isinstance(self.key, int) else np.take(self.key, codes)


@dataclass(frozen=True, eq=False)
class Layout:
    """How each column of some terms is a product of columns of their factors."""

    columns: list[Column]
    products: list[tuple[_Piece, ...]]

    @classmethod
    def of(
        cls,
        terms: Sequence[Term],
        suffixes: Mapping[Factor, list[str]],
        levels: Mapping[Factor, pd.Index],
        codings: Mapping[Factor, Coding],
        intercept: bool = True,
    ) -> Layout:
        """`suffixes` name the columns of the bases, and `levels` belong to the categorical."""

        def pieces(factor: Factor, in_full: bool) -> list[_Piece]:
            if factor not in levels:
                return [_Piece(factor, suffix, suffix) for suffix in suffixes.get(factor, [""])]
            if not in_full and factor in codings:
                coding = codings[factor]
                pairs = zip(coding.suffixes, coding.matrix.T, strict=True)
                return [_Piece(factor, suffix, column) for suffix, column in pairs]
            mark = "" if in_full else "T."
            every = [_Piece(factor, f"[{mark}{x}]", k) for k, x in enumerate(levels[factor])]
            return every if in_full else every[1:]

        crossed = {factor for term in terms if len(term.factors) > 1 for factor in term.factors}
        spanned: set[frozenset[Factor]] = {frozenset()} if intercept else set()
        layout = cls([], [])
        for position, term in enumerate(terms):
            _check_width(term, [len(pieces(factor, True)) for factor in term.factors])
            role = _role(position, term, levels, crossed)
            for block in _blocks(term, levels, spanned):
                choices = [pieces(factor, in_full) for factor, in_full in block.items()]
                # The first factor varies fastest, as in R.
                for backward in itertools.product(*choices[::-1]):
                    product = backward[::-1]
                    name = ":".join(piece.factor.label + piece.suffix for piece in product)
                    layout.columns.append(Column(name, position, role))
                    layout.products.append(product)
            if len(layout.columns) > checks.MAX_WIDE_PREDICTORS:
                raise SDRError(
                    f"The terms up to {term.label} make {len(layout.columns):,} columns; the limit "
                    f"is {checks.MAX_WIDE_PREDICTORS:,}. Use fewer levels or interactions."
                )
        _check_names(layout.columns)
        return layout

    def fill(self, value_of: Callable[[Factor], Value], n: int) -> Array:
        """The (columns, n) matrix. Only one term's factors are held at a time."""
        made = sum(column.role not in (NUMERIC, CROSSED) for column in self.columns)
        checks.room(n * made, "Coding the factors", "Use fewer levels or interactions.")
        matrix = np.empty((len(self.columns), n))
        values: dict[Factor, Value] = {}
        interleaved = []
        for row, product in zip(matrix, self.products, strict=True):
            values = {one.factor: values.get(one.factor) or value_of(one.factor) for one in product}
            first, *others = (piece.of(values[piece.factor]) for piece in product)
            if not (others or first.flags.contiguous):
                interleaved.append((row, first))
                continue
            row[:] = first
            with np.errstate(over="ignore", invalid="ignore"):
                for other in others:
                    row *= other
        # Columns of a row-major array share their cache lines, so copy a few rows of each in turn.
        for rows in blocks(n, _CACHED_ROWS):
            for row, column in interleaved:
                row[rows] = column[rows]
        return matrix


def _role(position: int, term: Term, levels: Mapping[Factor, Any], crossed: set[Factor]) -> int:
    if len(term.factors) > 1:
        return PRODUCT
    if term.factors[0] in levels:
        return position
    return CROSSED if term.factors[0] in crossed else NUMERIC


def _blocks(
    term: Term, levels: Mapping[Factor, Any], spanned: set[frozenset[Factor]]
) -> Iterator[dict[Factor, bool]]:
    """Blocks of columns that add what earlier terms lack; True marks a factor coded in full.

    A term spans the contrasts of every subset of its categorical factors. Two new subsets that
    differ by one factor make one block, in which that factor has a column for each level.
    """
    categorical = [factor for factor in term.factors if factor in levels]
    numeric = frozenset(term.factors).difference(categorical)
    found: list[dict[Factor, bool]] = []
    for size in range(len(categorical) + 1):
        for subset in itertools.combinations(categorical, size):
            if numeric.union(subset) not in spanned:
                spanned.add(numeric.union(subset))
                _absorb(found, dict.fromkeys(subset, False))
    for block in found:
        yield {one: block.get(one, False) for one in term.factors if one in block or one in numeric}


def _absorb(found: list[dict[Factor, bool]], new: dict[Factor, bool]) -> None:
    for block in found:
        extra = [factor for factor in new if factor not in block]
        if len(extra) == 1 and not new[extra[0]] and block.items() <= new.items():
            found.remove(block)
            return _absorb(found, new | {extra[0]: True})
    return found.append(new)


def _check_width(term: Term, widths: list[int]) -> None:
    if len(widths) > 1 and math.prod(widths) > checks.MAX_PREDICTORS:
        raise SDRError(
            f"{term.label} has {math.prod(widths):,} combinations, and the limit for one term is "
            f"{checks.MAX_PREDICTORS:,}. Use fewer levels or interactions."
        )


def _check_names(columns: list[Column]) -> None:
    for name, count in Counter(column.name for column in columns).most_common(1):
        if count > 1:
            raise SDRError(f"Two columns would both be called {name}. Rename a column or a level.")

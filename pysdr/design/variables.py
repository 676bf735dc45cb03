"""A column as its user meant it: numbers, true or false, dates, or the levels of a factor."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from .frames import tidy

Kind = Literal["numbers", "true or false", "dates", "durations", "text", "categories"]

_NUMBER_LIKE = re.compile(r"[-+\u2212(<>$€£¥\s]*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[-%)$€£\s]*")
_DATE_LIKE = re.compile(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}([ T]\d.*)?")
_MISSING_LIKE = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", ".", "?")
# A column is taken for an identifier if it has many levels, or more than few with few rows each.
# These limits are our judgement, and factor() overrules them.
_FEW_LEVELS = 15
_MANY_LEVELS = 100
_ROWS_PER_LEVEL = 5
# Text is taken for numbers or dates if most of its first so many levels look like them.
_CHECKED_LEVELS = 10_000
_MOST = 0.5
# A double holds every whole number below this.
EXACT_INTEGERS = 2**53


@dataclass(frozen=True, eq=False)
class Variable:
    """`values` is a numeric array, with NaN for missing, or a `pd.Categorical`."""

    kind: Kind
    values: Any

    @property
    def is_factor(self) -> bool:
        return self.kind in ("text", "categories")

    def missing(self) -> Array | None:
        """Mark the missing rows; None if every value is there and finite."""
        if self.is_factor:
            absent = self.values.codes < 0
            return absent if absent.any() else None
        if self.values.dtype.kind != "f":
            return None
        with np.errstate(all="ignore"):
            # The sum of squares is the quickest proof that every value is finite.
            if np.isfinite(self.values @ self.values) or np.isfinite(self.values).all():
                return None
        return np.isnan(self.values)

    def take(self, rows: Array | None) -> Variable:
        return self if rows is None else replace(self, values=self.values[rows])

    def filled(self, others: Any) -> Variable:
        """The same kind and levels, with one value in every row, or a value for each."""
        values = self.values.copy() if self.is_factor else self.values.astype(float)
        values[:] = others
        return replace(self, values=values)

    def as_factor(self) -> pd.Categorical:
        """Each distinct value as a level."""
        if self.is_factor:
            return self.values
        codes, levels = pd.factorize(self.values, sort=True)
        if self.kind == "true or false":
            levels = levels.astype(bool)
        elif (levels == np.round(levels)).all() and np.abs(levels).max(initial=0) < 2**63:
            levels = levels.astype(np.int64)
        return pd.Categorical.from_codes(codes, levels)


def read(column: pd.Series, name: str) -> Variable:
    """Interpret a column of any dtype, without copying plain numbers."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        return Variable("numbers", column.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = _levels(column.array.codes, dtype.categories, sort=False)
        return Variable("categories", levels.as_ordered() if dtype.ordered else levels)
    content = pd.api.types.infer_dtype(column, skipna=True)
    if content in ("mixed", "mixed-integer", "unknown-array"):
        present = column.dropna().tolist()
        content = pd.api.types.infer_dtype(present)
        if content.startswith("mixed") and all(map(_is_number, present)):
            content = "floating"
    if content in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
        kind: Kind = "true or false" if content == "boolean" else "numbers"
        return Variable(kind, column.to_numpy(float, copy=True, na_value=np.nan))
    if content in ("datetime64", "datetime", "date", "period"):
        stamps = pd.Series(pd.PeriodIndex(column).to_timestamp()) if content == "period" else column
        since = pd.to_datetime(stamps, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
        return Variable("dates", _days(since))
    if content in ("timedelta64", "timedelta"):
        return Variable("durations", _days(pd.to_timedelta(column)))
    if content in ("string", "mixed", "mixed-integer") and (
        content == "string" or column.map(pd.api.types.is_scalar).all()
    ):
        codes, found = pd.factorize(column if content == "string" else column.map(str, "ignore"))
        return Variable("text", _levels(codes, found.map(str), sort=True))
    raise SDRError(
        f"Column {name!r} holds {content} values, such as {column.iloc[0]!r}. Convert it to "
        "real numbers, text, booleans or dates."
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def index_of(levels: Iterable[Any]) -> pd.Index:
    """Levels of any kind. Left to itself, pandas would turn tuples into a MultiIndex."""
    return pd.Index(list(levels), tupleize_cols=False)


def _days(spans: pd.Series) -> Array:
    return (spans / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def _levels(codes: Array, found: pd.Index, *, sort: bool) -> pd.Categorical:
    """Merge levels that differ only in spacing or in how accents are stored; blank is missing."""
    names = [(tidy(level) or None) if isinstance(level, str) else level for level in found]
    levels = [name for name in dict.fromkeys(names) if name is not None]
    if sort:
        levels.sort()
    position = {level: i for i, level in enumerate(levels)}
    merged = np.array([*(position.get(name, -1) for name in names), -1])
    return pd.Categorical.from_codes(merged[codes], index_of(levels))


def level_counts(factor: pd.Categorical, weights: Array | None) -> pd.Series:
    """The weight of each level, unused ones included."""
    return pd.Series(np.bincount(factor.codes, weights, len(factor.categories)), factor.categories)


def check_levels(counts: pd.Series, label: str, kind: Kind | None) -> None:
    """Refuse numbers or identifiers that arrived as levels. `kind=None` vouches for a factor."""
    levels = counts.index
    n = counts.sum()
    vouch = f"If it really is a factor, write factor({label})."
    if kind == "text" and len(levels) > 2:
        _check_not_values(levels[:_CHECKED_LEVELS], label, vouch)
    if kind is not None and len(levels) > min(_MANY_LEVELS, max(_FEW_LEVELS, n / _ROWS_PER_LEVEL)):
        raise SDRError(
            f"Column {label!r} has {len(levels):,} different values in {n:,.0f} rows, such as "
            f"{levels[:1].tolist()[0]!r}: it looks like an identifier, or like numbers or dates "
            f"stored as text. Leave it out (y ~ . - {label}) or convert it. {vouch}"
        )
    if kind == "text":
        check_spelling(levels, label)
    if len(levels) > checks.MAX_LEVELS:
        raise SDRError(
            f"{label} has {len(levels):,} levels, and the limit is {checks.MAX_LEVELS:,}. "
            "Merge the rare ones."
        )


def least_numeric(levels: pd.Index) -> Any:
    """The first level that is no plain number, and so shows why its column was read as text."""
    return levels[pd.isna(pd.to_numeric(levels, errors="coerce")).argmax()]


def _check_not_values(levels: pd.Index, label: str, vouch: str) -> None:
    for what, pattern, remedy in (
        ("dates", _DATE_LIKE, "to_datetime"),
        ("numbers", _NUMBER_LIKE, "to_numeric, or read it with decimal=, thousands= or na_values="),
    ):
        like = np.array([bool(pattern.fullmatch(level)) for level in levels])
        if like.mean() > _MOST:
            example = least_numeric(levels[like])
            besides = "" if like.all() else f", beside {levels[~like][0]!r}"
            raise SDRError(
                f"Column {label!r} holds {what} stored as text, such as {example!r}"
                f"{besides}. Convert it with pandas.{remedy}. {vouch}"
            )


def check_spelling(levels: pd.Index, label: str) -> None:
    """Refuse text levels that may be a gap, or a second spelling of another level."""
    vouch = "If the levels are right as they are, convert the column with astype('category')."
    for level in levels[levels.isin(_MISSING_LIKE)]:
        raise SDRError(
            f"Column {label!r} holds the text {level!r}, which may mean a missing value. If so, "
            f"replace it with NaN. {vouch}"
        )
    seen: dict[str, str] = {}
    for level in levels:
        bare = re.sub(r"[\s\0]|\.$", "", unicodedata.normalize("NFKC", level).casefold())
        if (twin := seen.setdefault(bare, level)) != level:
            raise SDRError(
                f"Column {label!r} holds both {twin!r} and {level!r}. If they are one level, "
                f"spell them alike. {vouch}"
            )

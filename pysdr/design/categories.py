"""The functions that make a factor: factor(), C(), relevel() and cut()."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from .bases import Memory, numbers
from .variables import EXACT_INTEGERS, index_of, read

# As R documents it, the outer limits of cut(x, count) move out by a thousandth of the range.
_RANGE_PER_MARGIN = 1000
# So many digits tell any two doubles apart.
_MOST_DIGITS = 17


@dataclass(frozen=True, eq=False)
class Declared:
    """Values that the formula declares to be a factor. `baseline` is to be its first level."""

    levels: pd.Categorical
    contrasts: Any = None
    baseline: Any = None


def _declared(x: Any) -> Declared:
    if isinstance(x, Declared):
        return x
    if not isinstance(x, pd.Series):
        raise TypeError("it takes one column")
    variable = read(x, "the factor")
    if not variable.is_factor and (np.abs(variable.values) >= EXACT_INTEGERS).any():
        raise ValueError("its codes are too long to tell apart, so use astype('category')")
    return Declared(variable.as_factor())


def listed(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def spelling(level: Any) -> str:
    """A level as R would print it, since R matches levels as text."""
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def positions(levels: Any, among: Any) -> list[int]:
    """Where each level is `among` the others, by value or else by spelling; -1 if nowhere."""
    by_value = {level: i for i, level in enumerate(among)}
    by_spelling = {spelling(level): i for i, level in enumerate(among)}
    return [by_value.get(level, by_spelling.get(spelling(level), -1)) for level in levels]


def factor(
    memory: Memory, x: Any, levels: Any = None, labels: Any = None, *, ordered: Any = None
) -> Declared:
    declared = _declared(x)
    found = declared.levels
    ordered = found.ordered if ordered is None else bool(ordered)
    if levels is None and labels is None:
        return replace(declared, levels=found.as_ordered() if ordered else found.as_unordered())
    if levels is None:
        levels = memory.recall(lambda: found.remove_unused_categories().categories.tolist())
    levels = listed(levels)
    names = levels if labels is None else listed(labels)
    if len(names) != len(levels):
        raise ValueError(f"it has {len(levels)} levels, but {len(names)} labels")
    distinct = list(dict.fromkeys(names))
    renamed = np.array([*positions(names, distinct), -1])
    among_levels = np.array([*positions(found.categories, levels), -1])
    codes = renamed[among_levels][found.codes]
    return Declared(pd.Categorical.from_codes(codes, index_of(distinct), ordered))


def contrasted(memory: Memory, x: Any, contrasts: Any = None, levels: Any = None) -> Declared:
    return replace(factor(memory, x, levels), contrasts=contrasts)


def relevel(x: Any, ref: Any) -> Declared:
    if np.ndim(ref) or ref is None:
        raise TypeError("ref must be one level")
    return replace(_declared(x), baseline=ref)


def interaction(*columns: Any, sep: str = ".") -> Declared:
    """A level for each combination, with the first factor varying fastest."""
    factors = [_declared(column).levels for column in columns][::-1]
    codes = np.array([factor.codes for factor in factors])
    known = (codes >= 0).all(axis=0)
    cells, found = np.unique(codes[:, known], axis=1, return_inverse=True)
    parts = [map(spelling, one.categories[row]) for one, row in zip(factors, cells, strict=True)]
    names = [sep.join(reversed(cell)) for cell in zip(*parts, strict=True)]
    combined = np.full(codes.shape[1], -1)
    combined[known] = found.ravel()
    return Declared(pd.Categorical.from_codes(combined, names))


def with_baseline(levels: pd.Index, ref: Any) -> pd.Index:
    """Move `ref` to the front. As in R, a whole number may be a position, counted from 1."""
    (by_name,) = positions([ref], levels)
    by_position = ref - 1 if type(ref) is int and 1 <= ref <= len(levels) else -1
    if min(by_name, by_position) >= 0 and by_name != by_position:
        raise ValueError(f"ref={ref} could be a level or a position, so write ref='{ref}'")
    first = max(by_name, by_position)
    if first < 0:
        raise ValueError(f"ref={ref!r} is none of the levels {checks.listing(levels)}")
    return levels[[first, *(i for i in range(len(levels)) if i != first)]]


def cut(
    memory: Memory,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Declared | Any:
    """Intervals, named as in R. A value outside them all is missing."""
    x = numbers(x)
    if np.size(breaks) == 1:
        count = checks.integer("breaks", listed(breaks)[0], 2, checks.MAX_LEVELS)
        breaks = memory.recall(lambda: _even_breaks(memory.distribution(x)[0], count))
    breaks = np.sort(np.asarray(breaks, float))
    if not (np.diff(breaks) > 0).all():
        raise ValueError("its breaks are not all different")
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    last = len(breaks) - 2
    if include_lowest:
        codes[x == breaks[0 if right else -1]] = 0 if right else last
    codes[codes > last] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    names = _intervals(breaks, right, include_lowest, dig_lab) if labels is None else listed(labels)
    if len(names) != last + 1:
        raise ValueError(f"it has {last + 1} intervals, but {len(names)} labels")
    return Declared(pd.Categorical.from_codes(codes, index_of(names), bool(ordered_result)))


def _even_breaks(values: Any, count: int) -> Any:
    breaks = np.linspace(values[0], values[-1], count + 1)
    margin = (values[-1] - values[0]) / _RANGE_PER_MARGIN
    breaks[[0, -1]] += [-margin, margin]
    return breaks


def _intervals(breaks: Any, right: bool, include_lowest: bool, least_digits: int) -> list[str]:
    least_digits = checks.integer("dig.lab", least_digits, 1, _MOST_DIGITS)
    for digits in range(least_digits, _MOST_DIGITS + 1):
        ends = [f"{value + 0:.{digits}g}".replace("inf", "Inf") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    opening, closing = "(]" if right else "[)"
    names = [f"{opening}{ends[i]},{ends[i + 1]}{closing}" for i in range(len(ends) - 1)]
    if include_lowest:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return names

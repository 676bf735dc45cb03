"""The operators, functions and constants of a formula. As in R, a gap gives a gap."""

import math
import operator
import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from . import bases, categories
from .bases import numbers
from .categories import listed, positions
from .variables import EXACT_INTEGERS

Function = Callable[..., Any]

# Sequences serve as knots, breaks and sets, so a longer one is a slip.
_LONGEST_SEQUENCE = 1_000_000
# As R documents it, seq() reaches its end if it falls short by this share of a step.
_SEQUENCE_ROUNDING = 1e-10
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _is_text(x: Any) -> bool:
    return isinstance(x, str) or (isinstance(x, pd.Series) and x.dtype.kind not in "fiub")


def _arithmetic(function: Function, a: Any, b: Any) -> Any:
    """In floats, so that TRUE + TRUE is 2 and nothing overflows."""
    if function is np.add and _is_text(a) and _is_text(b):
        return operator.add(*(x if isinstance(x, str) else x.astype(object) for x in (a, b)))
    result = function(numbers(a), numbers(b))
    is_whole = np.ndim(result) == 0 and abs(result) < EXACT_INTEGERS and result == int(result)
    return int(result) if is_whole else result


def _compare(function: Function, a: Any, b: Any) -> Any:
    columns = [x for x in (a, b) if isinstance(x, pd.Series)]
    if not columns:
        return function(a, b)
    is_plain_text = [isinstance(x, str) or getattr(x, "dtype", None) == "O" for x in (a, b)]
    if any(is_plain_text) and not all(map(_is_text, (a, b))):
        raise TypeError("it compares text with a number")
    if len(columns) == 1 and columns[0].dtype == "category":
        a, b = (x if x is columns[0] else _as_level(x, columns[0].cat.categories) for x in (a, b))
    if len(columns) == 2 and function in (operator.eq, operator.ne):
        a, b = (x.astype(object) if _is_text(x) else x for x in (a, b))
    gaps = reduce(operator.or_, [x.isna() for x in columns])
    if not gaps.any():
        return function(a, b)
    known = function(*(x[~gaps] if isinstance(x, pd.Series) else x for x in (a, b)))
    return known.astype("boolean").reindex(gaps.index)


def _as_level(value: Any, levels: pd.Index) -> Any:
    """As in R, '1' names the level 1."""
    (position,) = positions([value], levels)
    return value if position < 0 else levels[position]


def as_date(text: str) -> float:
    """Days since 1970, which is how a column of dates is read."""
    if not (isinstance(text, str) and _ISO_DATE.match(text)):
        raise ValueError("a date must be written as '2024-12-31'")
    return (pd.to_datetime(text, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)


def _as_character(x: pd.Series) -> pd.Series:
    return x.astype(object).map(categories.spelling, na_action="ignore").astype("category")


def truth(x: Any) -> Any:
    """True, false or missing, in pandas's three-valued logic, which is R's."""
    if not isinstance(x, pd.Series):
        return bool(x)
    values = numbers(x)
    return pd.Series(pd.arrays.BooleanArray(values != 0, np.isnan(values)))


def _logic(function: Function, *operands: Any) -> Any:
    return function(*map(truth, operands))


def _is_in(x: pd.Series, values: Any) -> Any:
    """As in R, a gap is in no set that lacks NA."""
    values = listed(values)
    codes, found = pd.factorize(pd.Series(x))
    members = [position >= 0 for position in positions(found, values)]
    return np.array([*members, any(value is None or value != value for value in values)])[codes]


def ifelse(test: Any, yes: Any, no: Any = np.nan) -> Any:
    test = truth(test)
    branches = [np.nan if x is None else x for x in (yes, no)]
    if any(map(_is_text, branches)):
        branches = [np.asarray(x, object) for x in branches]
    else:
        branches = [numbers(x) for x in branches]
    chosen = np.where(test.to_numpy(bool, na_value=False), *branches)
    chosen[test.isna().to_numpy()] = np.nan
    if all(
        isinstance(x, bool) or getattr(x, "dtype", None) in (bool, "boolean") for x in (yes, no)
    ):
        return truth(pd.Series(chosen))
    return pd.Series(chosen, dtype=chosen.dtype)


def _summary(function: Function, x: Any, *others: Any, na_rm: bool = True) -> Any:
    """numpy would take the 0 of max(x, 0) for an axis. Gaps are skipped."""
    if others:
        raise TypeError("a summary takes one column; pmin() and pmax() compare row by row")
    values = numbers(x)
    values = values[~np.isnan(values)]
    least = 2 if function is _sd else 1
    return function(values) if len(values) >= least else np.nan


def _sd(values: Any) -> Any:
    return np.std(values, ddof=1)


def _quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return _summary(partial(np.quantile, q=probs), x)


def _parallel(strict: Function, lenient: Function, *columns: Any, na_rm: bool = False) -> Any:
    return reduce(lenient if na_rm else strict, map(numbers, columns))


def _sequence(start: Any, to: Any, by: Any = None, length_out: int | None = None) -> list[Any]:
    if by is None:
        by = (1 if to >= start else -1) if length_out is None else (to - start) / (length_out - 1)
    count = math.floor((to - start) / by + _SEQUENCE_ROUNDING) + 1
    if not 0 < count <= _LONGEST_SEQUENCE:
        raise ValueError(f"a sequence must have from 1 to {_LONGEST_SEQUENCE:,} values")
    return (start + by * np.arange(count)).tolist()


def _seq(*arguments: Any, **options: Any) -> list[Any]:
    return _sequence(*([options.pop("from")] if "from" in options else []), *arguments, **options)


def _as_numeric(x: Any) -> Any:
    return pd.to_numeric(np.asarray(x, object if _is_text(x) else None)).astype(float)


def _log(x: Any, base: float = math.e) -> Any:
    return np.log(numbers(x)) / np.log(base)


_ARITHMETIC = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide},
    **{"^": np.power, "%%": np.mod, "%/%": np.floor_divide},
}
COMPARISONS = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt},
    **{"<=": operator.le, ">": operator.gt, ">=": operator.ge},
}
_SUMMARIES = ["mean", "median", "min", "max", "sum"]
_AS_IN_NUMPY = ["sqrt", "abs", "exp", "exp2", "expm1", "log2", "log10", "log1p", "sign", "round"]
_AS_IN_NUMPY += ["sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "trunc"]
_AS_IN_NUMPY += ["asin", "acos", "atan", "asinh"]


def _on_floats(function: Function, x: Any, *options: Any, digits: int | None = None) -> Any:
    return function(numbers(x), *options, *([] if digits is None else [digits]))


# These take a `Memory` before the user's arguments.
LEARNERS: dict[str, Function] = {
    "scale": bases.scale,
    "center": partial(bases.scale, scale=False),
    "standardize": partial(bases.scale, ddof=0),
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "cut": categories.cut,
    "C": categories.contrasted,
    **dict.fromkeys(["factor", "as.factor", "droplevels"], categories.factor),
    **dict.fromkeys(["ordered", "as.ordered"], partial(categories.factor, ordered=True)),
}

_CONTRASTS: dict[str, Any] = {
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Poly", "Diff")},
    **{
        f"contr.{name}": getattr(TRANSFORMS["contr"], name)
        for name in ("treatment", "sum", "helmert", "poly", "SAS", "diff", "custom")
    },
}

FUNCTIONS: dict[str, Function] = {
    **LEARNERS,
    **_CONTRASTS,
    **{symbol: partial(_arithmetic, function) for symbol, function in _ARITHMETIC.items()},
    **{symbol: partial(_compare, function) for symbol, function in COMPARISONS.items()},
    **dict.fromkeys(["&", "logical_and"], partial(_logic, operator.and_)),
    **dict.fromkeys(["|", "logical_or"], partial(_logic, operator.or_)),
    **dict.fromkeys(["!", "logical_not"], partial(_logic, partial(operator.xor, True))),
    **{name: partial(_on_floats, getattr(np, name)) for name in _AS_IN_NUMPY},
    **{name: partial(_summary, getattr(np, name)) for name in _SUMMARIES},
    **dict.fromkeys(["I", "offset"], lambda x: x),
    **dict.fromkeys(["ifelse", "np.where"], ifelse),
    **dict.fromkeys(["as.numeric", "as_numeric"], _as_numeric),
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "as.character": _as_character,
    "as.logical": truth,
    "as.Date": as_date,
    "interaction": categories.interaction,
    "%in%": _is_in,
    "is.na": pd.isna,
    "relevel": categories.relevel,
    "log": _log,
    "exp10": lambda x: 10.0 ** numbers(x),
    "ceiling": partial(_on_floats, np.ceil),
    "pmin": partial(_parallel, np.minimum, np.fmin),
    "pmax": partial(_parallel, np.maximum, np.fmax),
    "sd": partial(_summary, _sd),
    "var": lambda x, na_rm=True: _summary(_sd, x) ** 2,
    "quantile": _quantile,
    "c": lambda *parts: [value for part in parts for value in listed(part)],
    ":": _sequence,
    "seq": _seq,
    "[]": lambda *values: list(values),
    "()": lambda *values: values,
    "{}": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "[": operator.getitem,
    "[:]": slice,
}

CONSTANTS: dict[str, Any] = {
    **_CONTRASTS,
    **{"TRUE": True, "FALSE": False, "True": True, "False": False, "None": None, "NULL": None},
    **{"NA": np.nan, "Inf": np.inf, "pi": np.pi},
    **{"float": float, "int": int, "str": str, "np": np},
}

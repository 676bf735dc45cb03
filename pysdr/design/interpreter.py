"""Evaluate the tree of an expression on columns that may have gaps."""

import operator
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..numerics.arrays import Array
from .bases import Memory
from .categories import Declared
from .functions import COMPARISONS, CONSTANTS, FUNCTIONS, LEARNERS, as_date, ifelse, truth
from .syntax import Node

# numpy and pandas would often turn a gap into a value: nan > 0 is False. So their functions and
# methods get the complete rows only, unless they look for gaps, fill them or move rows.
_SEE_GAPS = {
    *["isna", "isnull", "notna", "notnull", "isnan", "isfinite", "nan_to_num", "fmin", "fmax"],
    *["fillna", "ffill", "bfill", "interpolate", "combine_first", "replace", "add_categories"],
    *["shift", "diff", "pct_change", "roll", "gradient", "convolve"],
    *["rolling", "expanding", "ewm", "groupby"],
}
# A gap that one of these makes is a missing value, where one that log() makes is an error.
_MAKE_GAPS = {"ifelse", "where", "mask", "replace", "cut", "to_numeric", "[", "I"}
_TO_NUMBERS = {"as.numeric", "as_numeric", "as.integer"}
_TAKE_FACTORS = {"factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "I"}


@dataclass(frozen=True, eq=False)
class Interpreter:
    """`scope` holds the caller's names.

    With `mend`, each undefined result is replaced as it arises, so that the gaps which remain
    are missing values. Unless the expression is `rowwise`, that spares the gaps made by methods
    and by the caller's functions, which may be lags.
    """

    columns: Sequence[pd.Series]
    scope: Mapping[str, Any]
    memory: Memory
    mend: bool = False
    rowwise: bool = True
    dates: Collection[Node] = ()
    """The columns that hold dates, with which a text is compared as a date."""

    @property
    def n(self) -> int:
        return len(self.columns[0])

    def __call__(self, node: Node) -> Any:
        if node.kind == "constant":
            return node.value
        if node.kind == "column":
            return self.columns[node.value].copy()
        if node.kind == "name":
            return look_up(node.value, self.scope)
        if node.kind == "attribute":
            owner = _undeclared(self(node.children[0]))
            owner = owner.astype(object) if node.value == "str" else owner
            return self.as_column(getattr(owner, node.value))
        return self.call(node)

    def call(self, node: Node) -> Any:
        name = node.value
        arguments = [self(child) for child in node.children if child.kind != "keyword"]
        options = {
            child.value.replace(".", "_"): self(child.children[0])
            for child in node.children
            if child.kind == "keyword"
        }
        is_built_in = node.kind == "call" and name in FUNCTIONS
        if not (is_built_in and name in _TAKE_FACTORS):
            if name in _TO_NUMBERS and any(isinstance(x, Declared) for x in arguments):
                raise TypeError("a factor's codes are not its values, so convert the column itself")
            arguments = [_undeclared(argument) for argument in arguments]
        if name in COMPARISONS and any(child in self.dates for child in node.children):
            arguments = [as_date(x) if isinstance(x, str) else x for x in arguments]
        if is_built_in:
            memory = [self.memory] if name in LEARNERS else []
            result = FUNCTIONS[name](*memory, *arguments, **options)
        elif node.kind == "method":
            result = self.method(name, arguments, options)
        else:
            result = self.foreign(name, arguments, options)
        result = self.as_column(result)
        is_arithmetic = is_built_in or name.startswith("np.")
        if self.mend and name.split(".")[-1] not in _MAKE_GAPS and (is_arithmetic or self.rowwise):
            return _mended(result, self.gaps([*arguments, *options.values()]))
        return result

    def method(self, name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
        owner, *rest = arguments
        if isinstance(owner, pd.Series) and name in ("where", "mask"):
            test = truth(rest[0] if rest else options["cond"])
            other = rest[1] if len(rest) > 1 else options.get("other", np.nan)
            return ifelse(test if name == "where" else ~test, owner, other)
        is_new_level = name == "fillna" and owner.dtype == "category" and rest
        if is_new_level and np.ndim(rest[0]) == 0 and rest[0] not in owner.cat.categories:
            arguments = [owner.cat.add_categories(rest[:1]), *rest]

        def function(owner: Any, *rest: Any, **options: Any) -> Any:
            return getattr(owner, name)(*rest, **options)

        if name in _SEE_GAPS:
            return function(*arguments, **options)
        return self.on_complete_rows(function, arguments, options)

    def foreign(self, name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
        function = look_up(name, self.scope)
        library = str(getattr(function, "__module__", "")).partition(".")[0]
        gaps = self.gaps([*arguments, *options.values()])
        if library in ("numpy", "pandas", "scipy") or isinstance(function, np.ufunc):
            if getattr(function, "__name__", "") in _SEE_GAPS:
                return function(*arguments, **options)
        elif gaps.any():
            # The caller's own function may fill gaps or take a lag. As pd.NA, they cannot be
            # compared away: a function that is not written for them fails or passes them on.
            try:
                result = self.as_column(_apply(function, arguments, options, _nullable))
            except TypeError, ValueError:
                return self.on_complete_rows(function, arguments, options)
            # Categories have no pd.NA, so comparing them hides their gaps.
            has_levels = any(getattr(x, "dtype", None) == "category" for x in arguments)
            hides_gaps = has_levels and getattr(result, "dtype", None) == "bool"
            spreads_gaps = isinstance(result, pd.Series) and result.isna().all()
            if not (hides_gaps or spreads_gaps):
                return result
        return self.on_complete_rows(function, arguments, options)

    def gaps(self, arguments: list[Any]) -> Array:
        masks = [x.isna().to_numpy() for x in arguments if self.is_column(x)]
        return reduce(operator.or_, masks, np.zeros(self.n, bool))

    def is_column(self, x: Any) -> bool:
        return isinstance(x, pd.Series) and x.index.equals(self.columns[0].index)

    def on_complete_rows(
        self, function: Callable[..., Any], arguments: list[Any], options: dict[str, Any]
    ) -> Any:
        rows = np.flatnonzero(~self.gaps([*arguments, *options.values()]))
        if len(rows) == self.n:
            return function(*arguments, **options)
        result = _apply(
            function, arguments, options, lambda x: _plain(x.iloc[rows]) if self.is_column(x) else x
        )
        if np.ndim(result) == 0 or len(result) != len(rows):
            return result
        result = pd.DataFrame(result) if np.ndim(result) == 2 else pd.Series(result)
        if isinstance(result, pd.Series) and result.dtype == bool:
            result = result.astype("boolean")
        return result.set_axis(rows).reindex(range(self.n))

    def as_column(self, result: Any) -> Any:
        """One value for each row becomes a Series of a type that the functions expect."""
        if isinstance(result, Declared):
            return result
        is_array = isinstance(result, np.ndarray | pd.api.extensions.ExtensionArray)
        if is_array and result.shape == (self.n,):
            result = pd.Series(result, copy=False)
        return _plain(result) if self.is_column(result) else result


def look_up(name: str, scope: Mapping[str, Any]) -> Any:
    """A loaded formula has every dotted name in its scope, and so follows no attribute."""
    known = ChainMap(CONSTANTS, dict(scope))
    if name in known:
        return known[name]
    root, *path = name.split(".")
    return reduce(getattr, path, known[root])


def _apply(
    function: Callable[..., Any],
    arguments: list[Any],
    options: dict[str, Any],
    convert: Callable[[pd.Series], pd.Series],
) -> Any:
    def converted(x: Any) -> Any:
        return convert(x) if isinstance(x, pd.Series) else x

    return function(*map(converted, arguments), **{k: converted(x) for k, x in options.items()})


def _undeclared(x: Any) -> Any:
    return pd.Series(x.levels) if isinstance(x, Declared) else x


def _nullable(x: pd.Series) -> pd.Series:
    if not x.hasnans or x.dtype == "category":
        return x.copy()
    return x.astype({"f": "Float64", "b": "boolean"}.get(x.dtype.kind, "string"))


def _plain(x: pd.Series) -> pd.Series:
    """Floats with NaN, booleans that are nullable only if they must be, or objects."""
    if x.dtype == "O" and pd.api.types.infer_dtype(x) == "boolean":
        x = x.astype("boolean")
    if isinstance(x.dtype, np.dtype) or x.dtype == "category":
        return x
    if x.dtype.kind == "b":
        return x if x.hasnans else x.astype(bool)
    dtype = float if x.dtype.kind in "fiu" else object
    return pd.Series(x.to_numpy(dtype, na_value=np.nan), x.index, dtype)


def _mended(result: Any, gaps: Array) -> Any:
    """Fill the rows that have no finite value although their arguments were there."""
    if isinstance(result, Declared) and len(result.levels.categories):
        codes = np.where(gaps, result.levels.codes, np.maximum(result.levels.codes, 0))
        return replace(result, levels=pd.Categorical.from_codes(codes, dtype=result.levels.dtype))
    if not isinstance(result, pd.Series | pd.DataFrame) or len(result) != len(gaps):
        return result
    if isinstance(result, pd.DataFrame):
        return result.apply(_mended, gaps=gaps)
    if result.dtype.kind == "f":
        return result.where(np.isfinite(result) | gaps, 1.0)
    return result.where(result.notna() | gaps, "?") if result.dtype == "O" else result

"""One view of pandas frames, dicts and whatever narwhals reads: named columns, read on demand."""

import copy
import re
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Mapping, Sized
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from .. import checks
from ..errors import SDRError


def tidy(name: object) -> str:
    """A name as a user would type it: text, with composed accents and no outer spaces."""
    return unicodedata.normalize("NFC", str(name)).strip()


def is_dask(data: object) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame | module.Series)


def by_partition(function: Callable[[Any], Any], data: Any) -> Any:
    """`function(data)`, lazily if that is a Dask frame."""
    if not is_dask(data):
        return function(data)
    return data.map_partitions(function, meta=function(data._meta))


class Frame:
    """The columns of a table, by tidy name."""

    def __init__(self, data: Any) -> None:
        self._is_dict = isinstance(data, Mapping)
        self._data = _table(data)
        self._is_pandas = isinstance(self._data, pd.DataFrame)
        self.index = self._data.index.copy() if self._is_pandas else pd.RangeIndex(len(self._data))

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def labels(self) -> dict[str, list[Any]]:
        """The table's own labels that go by each name."""
        labels: dict[str, list[Any]] = {}
        for label in list(self._data.columns):
            labels.setdefault(tidy(label), []).append(label)
        return labels

    def label(self, name: str) -> Any:
        found = self.labels.get(name)
        if found is None:
            raise no_column(name, self.labels)
        if len(found) > 1:
            raise SDRError(
                f"The data have {len(found)} columns named {name!r}. Rename or drop one."
            )
        return found[0]

    def __getitem__(self, name: str) -> pd.Series:
        return as_series(self._data[self.label(name)])

    def to_pandas(self) -> pd.DataFrame:
        """Under the table's own labels."""
        if self._is_pandas:
            return self._data
        return pd.DataFrame({one.name: as_series(one) for one in self._data.iter_columns()})

    def without(self, names: Iterable[str]) -> Frame:
        """The other columns, out of reach of any edit that their library makes to these."""
        labels = [self.label(name) for name in names]
        if len(labels) == len(self.labels):  # An empty frame costs a fifth of a small fit.
            rest = copy.copy(self)
            rest.labels = {}
            rest._data = {}
            rest._is_pandas = True
            return rest
        if not self._is_pandas:
            return Frame(self._data.drop(labels))
        return Frame(self._data.drop(columns=labels).copy(deep=self._is_dict))

    def checksums(self) -> dict[str, int]:
        """Of each numeric column, whose memory may be that of an array of the caller's."""
        if not self._is_pandas:
            numeric = (one for one in self._data.iter_columns() if one.dtype.is_numeric())
            return {tidy(one.name): checksum(as_series(one)) for one in numeric}
        return {tidy(label): checksum(column) for label, column in self._data.items()}


def checksum(column: pd.Series) -> int:
    """Changes with any one value of a numpy column. It is 0 for other kinds."""
    dtype = column.dtype
    if not isinstance(dtype, np.dtype) or dtype.kind not in "fiubmM" or dtype.itemsize > 8:
        return 0
    return zlib.crc32(np.ascontiguousarray(column.to_numpy()).view(np.uint8).data)


def no_column(name: str, known: Iterable[str]) -> SDRError:
    known = list(known)
    spaced = [other for other in known if re.match(rf"{re.escape(name)}[^\w.]", other)]
    if len(known) == 1 and (separator := re.search(r"[;\t|,]", known[0])):
        hint = f" Their only column is {known[0]!r}: read the file with sep={separator[0]!r}."
    elif spaced:
        hint = f" To use {spaced[0]!r} in a formula, put it in backticks: `{spaced[0]}`."
    else:
        hint = checks.suggest(name, known) or f" The columns are {checks.listing(known)}."
    return SDRError(f"The data have no column {name!r}.{hint}")


def is_table(data: object) -> bool:
    """Whether narwhals reads it as a frame, eager or lazy."""
    return isinstance(nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame)


def _table(data: Any) -> Any:
    """A pandas frame, or else an eager one of narwhals."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return _from_dict(data)
    if is_dask(data):
        raise SDRError("This does not take a Dask frame. Bring it into memory with compute().")
    try:
        table = nw.from_native(data)
    except nw.exceptions.DuplicateError as error:
        raise SDRError(f"The data repeat a column's name. Rename or drop one. {error}") from error
    except TypeError as error:
        raise SDRError(
            f"data is a {type(data).__name__}: give a pandas or polars frame, an Arrow table, or "
            "a dict of columns. For an array, use pandas.DataFrame(array, columns=[...])."
        ) from error
    return table.collect() if isinstance(table, nw.LazyFrame) else table


def _from_dict(data: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        if all(pd.api.types.is_scalar(value) for value in data.values()):
            return pd.DataFrame([dict(data)])
        return pd.DataFrame(dict(data), copy=False)
    except (TypeError, ValueError) as error:
        lengths = {
            len(x): name for name, x in data.items() if is_list_like(x) and isinstance(x, Sized)
        }
        if len(lengths) > 1:
            found = checks.listing(f"{name!r} has {n:,} values" for n, name in lengths.items())
            raise SDRError(f"The columns of data must have one length, but {found}.") from error
        raise SDRError(f"data cannot be read as columns of one length: {error}") from error


def as_series(column: Any) -> Any:
    """Another library's column as a pandas one, with no need of pyarrow. Else it is unchanged."""
    if isinstance(column, pd.Series):
        return column
    found = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(found, nw.Series):
        return column
    if found.dtype in (nw.Enum, nw.Categorical):
        values: Any = _categorical(found)
    elif found.dtype.is_nested():
        values = pd.Series(found.to_list(), dtype=object)
    elif found.dtype in (nw.Int128, nw.UInt128):
        values = found.cast(nw.Float64).to_numpy()
    else:
        values = found.to_numpy()
    return pd.Series(values, name=found.name or None, copy=False)


def _categorical(column: nw.Series[Any]) -> pd.Categorical:
    """The levels of a polars Categorical are in no order, so they are sorted as text would be."""
    is_ordered = nw.is_ordered_categorical(column)
    if column.implementation.is_polars() and not is_ordered:
        return pd.Categorical(column.to_list())
    return pd.Categorical(column.to_list(), column.cat.get_categories().to_list(), is_ordered)

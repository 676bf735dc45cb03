"""One view of pandas frames, polars frames and dicts: named columns, read on demand."""

import copy
import re
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Mapping, Sized
from functools import cached_property
from typing import Any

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
        polars = sys.modules.get("polars")
        self._is_polars = polars is not None and isinstance(data, polars.DataFrame)
        self._is_dict = isinstance(data, Mapping)
        self._data = data if self._is_polars else _as_pandas(data)
        self.index = pd.RangeIndex(data.height) if self._is_polars else self._data.index.copy()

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
        return self._read(self.label(name))

    def _read(self, label: Any) -> pd.Series:
        column = self._data[label]
        return _from_polars(column, sys.modules["polars"]) if self._is_polars else column

    def without(self, names: Iterable[str]) -> Frame:
        """The other columns, out of reach of any edit that pandas or polars makes to these."""
        labels = [self.label(name) for name in names]
        if len(labels) == len(self.labels):  # An empty frame costs a fifth of a small fit.
            rest = copy.copy(self)
            rest.labels = {}
            rest._data = {}
            return rest
        if self._is_polars:
            return Frame(self._data.drop(labels))
        # From pandas 3 this is copied on the next write, and before it at once.
        return Frame(self._data.drop(columns=labels).copy(deep=self._is_dict))

    def checksums(self) -> dict[str, int]:
        """Of each numeric column, whose memory may be that of an array of the caller's."""
        if self._is_polars:
            labels = [one.name for one in self._data if one.dtype.is_numeric()]
            return {tidy(label): checksum(self._read(label)) for label in labels}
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


def _as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, Mapping):
        raise SDRError(
            f"data is a {type(data).__name__}: give a pandas or polars DataFrame, or a dict of "
            "columns. For an array, use pandas.DataFrame(array, columns=[...])."
        )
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


def _from_polars(column: Any, polars: Any) -> pd.Series:
    """Go through numpy, which needs no pyarrow."""
    if isinstance(column.dtype, polars.Enum):
        return pd.Series(pd.Categorical(column.to_list(), column.dtype.categories.to_list()))
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if str(column.dtype).endswith("Int128"):
        column = column.cast(polars.Float64)
    return pd.Series(column.to_numpy(), copy=False)

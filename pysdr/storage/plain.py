"""Levels and constants to and from JSON, with numeric arrays kept beside it.

Text, whole numbers, finite floats, booleans, null and lists are themselves. Any other value is
an object with one key, which names its type.
"""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ..design.variables import index_of
from ..numerics.arrays import Array


class NotPlain(TypeError):
    """The value is of no type that a file can hold."""


def to_plain(value: Any, arrays: dict[str, Array], prefix: str = "") -> Any:
    """Numeric arrays are added to `arrays`, under names that start with `prefix`."""
    if isinstance(value, np.number | np.bool_ | np.str_) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        name = f"{prefix}{len(arrays)}"
        arrays[name] = np.array(value)
        return {"array": name}
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, list | range | np.ndarray):
        return [to_plain(item, arrays, prefix) for item in value]
    for tag, (kind, parts, _) in _TYPES.items():
        if isinstance(value, kind):
            return {tag: to_plain(parts(value), arrays, prefix)}
    raise NotPlain(f"{value!r} is a {type(value).__name__}")


def from_plain(data: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(data, list):
        return [from_plain(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    ((tag, content),) = data.items()
    if tag == "array":
        if arrays[content].dtype.kind not in "fiub":
            raise TypeError(f"the array {content} is not numeric")
        return np.array(arrays[content])
    if tag == "float":
        return float(content)
    return _TYPES[tag][2](from_plain(content, arrays))


def _stamp_parts(value: Any) -> list[Any]:
    stamp = pd.Timestamp(value)
    zone = getattr(stamp.tz, "key", None) or getattr(stamp.tz, "zone", None)
    return [stamp.isoformat(), zone, stamp.unit]


def _stamp(parts: list[Any]) -> pd.Timestamp:
    text, zone, unit = parts
    stamp = pd.Timestamp(text).as_unit(unit)
    return stamp if zone is None else stamp.tz_convert(ZoneInfo(zone))


def _span_parts(value: Any) -> list[Any]:
    span = pd.Timedelta(value)
    return [span.asm8.astype(np.int64), span.unit]


# For each tag: the types, how to take a value apart, and how to put it together.
_TYPES: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, list, tuple),
    "set": (set | frozenset, lambda x: sorted(x, key=repr), set),
    "dict": (dict, lambda x: [list(item) for item in x.items()], dict),
    "index": (pd.Index, list, index_of),
    "series": (
        pd.Series,
        lambda x: [x.tolist(), list(x.index)],
        lambda parts: pd.Series(parts[0], index_of(parts[1])),
    ),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "timestamp": (datetime.datetime | np.datetime64, _stamp_parts, _stamp),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "duration": (
        datetime.timedelta | np.timedelta64,
        _span_parts,
        lambda parts: pd.Timedelta(np.timedelta64(*parts)),
    ),
    "period": (
        pd.Period,
        lambda x: [x.ordinal, x.freqstr],
        lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    ),
    "interval": (
        pd.Interval,
        lambda x: [x.left, x.right, x.closed],
        lambda parts: pd.Interval(*parts),
    ),
}

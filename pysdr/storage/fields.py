"""The fields of a file: written plainly, and read with their types and shapes checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..checks import require
from ..numerics.arrays import Array
from .plain import from_plain, to_plain


@dataclass(frozen=True)
class Writer:
    arrays: dict[str, Array] = field(default_factory=dict)

    def __call__(self, value: Any) -> Any:
        """JSON for a value, whose arrays are kept beside it."""
        return to_plain(value, self.arrays, "array")


@dataclass(frozen=True)
class Fields:
    """One JSON object of a file."""

    data: Mapping[str, Any]
    arrays: Mapping[str, Array]

    def has(self, key: str) -> bool:
        return self.data[key] is not None

    def part(self, key: str) -> Fields:
        return Fields(self.data[key], self.arrays)

    def parts(self, key: str) -> list[Fields]:
        return [Fields(one, self.arrays) for one in self.value(key, list, plain=False)]

    def value(self, key: str, kind: Any, plain: bool = True) -> Any:
        value = from_plain(self.data[key], self.arrays) if plain else self.data[key]
        require(isinstance(value, kind), f"{key} has the wrong type")
        return value

    def text(self, key: str) -> str:
        return self.value(key, str)

    def texts(self, key: str) -> list[str]:
        values = self.value(key, list)
        require(all(isinstance(one, str) for one in values), f"{key} is not all text")
        return values

    def named_texts(self, key: str) -> dict[str, str]:
        return {name: self.part(key).text(name) for name in self.value(key, dict, plain=False)}

    def count(self, key: str) -> int:
        value = self.value(key, int)
        require(0 <= value < 2**63, f"{key} is not a count")
        return int(value)

    def number(self, key: str, above: float = -np.inf, most: float = np.inf) -> float:
        """A finite number."""
        value = float(self.value(key, int | float))
        require(np.isfinite(value) and above < value <= most, f"{key} is out of range")
        return value

    def array(self, key: str, *shape: int | None, finite: bool = True) -> Array:
        """None in the `shape` stands for any length."""
        values = self.value(key, np.ndarray).astype(float)
        lengths = zip(shape, values.shape, strict=False)
        fits = values.ndim == len(shape) and all(want in (None, has) for want, has in lengths)
        require(fits, f"{key} has the shape {values.shape}")
        require(not finite or np.isfinite(values).all(), f"{key} is not finite")
        return values

    def optional(self, key: str, *shape: int | None) -> Array | None:
        """An array that may be null, or hold NaN."""
        return self.array(key, *shape, finite=False) if self.has(key) else None

    def sorted(self, key: str, length: int | None = None) -> Array:
        values = self.array(key, length)
        require(len(values) and (np.diff(values) >= 0).all(), f"{key} is not in order")
        return values

    def positions(self, key: str, among: int) -> Array:
        """Increasing positions among so many."""
        values = self.array(key, None)
        in_order = (np.diff(values, prepend=-1, append=among) >= 1).all()
        require(in_order and (values % 1 == 0).all(), f"{key} holds no positions")
        return values.astype(np.intp)

"""The functions that a formula may call: formulaic's, and the ones R users reach for."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform

from .. import checks


@dataclass(frozen=True, eq=False)
class Coded:
    """Values that the formula declares to be a factor."""

    values: Any
    contrasts: Any = None
    levels: Any = None


def _check_width(name: str, value: Any) -> None:
    if np.ndim(value):
        raise TypeError("it takes one column, so give a term for each")
    if value is not None:
        checks.integer(name, value, 1, checks.MAX_LEVELS)


@stateful_transform
def _bs(x: Any, df: int | None = None, *args: Any, _state: Any = None, **options: Any) -> Any:
    """A B-spline basis that, as in R, extends to new values outside its range."""
    _check_width("df", df)
    options = {"extrapolation": "extend", **options}
    return TRANSFORMS["bs"](x, df, *args, _state=_state, **options)


@stateful_transform
def _ns(x: Any, df: int | None = None, _state: Any = None, **options: Any) -> Any:
    _check_width("df", df)
    return TRANSFORMS["cr"](x, df, _state=_state, constraints="center", **options)


@stateful_transform
def _poly(x: Any, degree: int = 1, raw: bool = False, _state: Any = None) -> Any:
    _check_width("degree", degree)
    basis = TRANSFORMS["poly"](x, degree, raw, _state=_state)
    return {str(k + 1): np.asarray(basis)[:, k] for k in range(degree)}


def _log(x: Any, base: float = math.e) -> Any:
    return np.log(x) / np.log(base)


def _summary(function: Any, x: Any, *others: Any) -> Any:
    """numpy would take the 0 of max(x, 0) for an axis."""
    if others:
        raise TypeError("a summary takes one column; pmin() and pmax() compare row by row")
    return function(x)


_FROM_NUMPY = (
    "sqrt",
    "abs",
    "sin",
    "cos",
    "tan",
    "tanh",
    "log1p",
    "expm1",
    "floor",
    "sign",
    "round",
    "logical_and",
    "logical_or",
    "logical_not",
)

FUNCTIONS: dict[str, Any] = {
    **{name: value for name, value in TRANSFORMS.items() if name not in ("Q", "lag", "hashed")},
    **{name: getattr(np, name) for name in _FROM_NUMPY},
    **{"C": Coded, "bs": _bs, "ns": _ns, "poly": _poly, "log": _log},
    **{"ifelse": np.where, "pmin": np.minimum, "pmax": np.maximum, "asinh": np.arcsinh},
    **{name: partial(_summary, getattr(np, name)) for name in ("mean", "median", "min", "max")},
    **{"pi": np.pi, "TRUE": True, "FALSE": False, "float": float, "int": int, "str": str},
    "factor": lambda x, levels=None: Coded(x, levels=levels),
    "as_numeric": lambda x: pd.to_numeric(np.asarray(x)).astype(float),
    "sd": partial(_summary, partial(np.std, ddof=1)),
    "exp10": lambda x: 10.0**x,
    "c": lambda *values: list(values),
}

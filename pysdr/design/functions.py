"""The functions that a formula may call: formulaic's, and the ones R users reach for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, stateful_transform


@dataclass(frozen=True, eq=False)
class Coded:
    """Values that the formula declares to be a factor."""

    values: Any
    contrasts: Any = None
    levels: Any = None


@stateful_transform
def _bs(x: Any, df: int | None = None, *args: Any, _state: Any = None, **options: Any) -> Any:
    """A B-spline basis that, as in R, extends to new values outside its range."""
    options = {"extrapolation": "extend", **options}
    return TRANSFORMS["bs"](x, df, *args, _state=_state, **options)


@stateful_transform
def _ns(x: Any, df: int | None = None, _state: Any = None, **options: Any) -> Any:
    return TRANSFORMS["cr"](x, df, _state=_state, constraints="center", **options)


@stateful_transform
def _poly(x: Any, degree: int = 1, raw: bool = False, _state: Any = None) -> Any:
    basis = TRANSFORMS["poly"](x, degree, raw, _state=_state)
    return {str(k + 1): np.asarray(basis)[:, k] for k in range(degree)}


def _log(x: Any, base: float = np.e) -> Any:
    return np.log(x) / np.log(base)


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
)

FUNCTIONS: dict[str, Any] = {
    **{name: value for name, value in TRANSFORMS.items() if name not in ("Q", "lag", "hashed")},
    **{name: getattr(np, name) for name in _FROM_NUMPY},
    **{"C": Coded, "factor": Coded, "bs": _bs, "ns": _ns, "poly": _poly, "log": _log},
    **{"ifelse": np.where, "pmin": np.minimum, "pmax": np.maximum, "asinh": np.arcsinh},
    **{"mean": np.mean, "median": np.median, "min": np.min, "max": np.max},
    **{"pi": np.pi, "TRUE": True, "FALSE": False, "float": float, "int": int, "str": str},
    "exp10": lambda x: 10.0**x,
    "c": lambda *values: list(values),
}

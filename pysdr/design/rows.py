"""Choose the rows that a fit uses, and read its per-row arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import SDRError
from ..numerics.arrays import Array
from .formula import Formula, variables_of
from .frames import Frame, tidy
from .variables import Variable, check_spelling, read


@dataclass(frozen=True, eq=False)
class Rows:
    """Complete rows of a frame, and the number that were left out for each reason."""

    index: pd.Index
    variables: dict[str, Variable]
    weights: Array | None
    groups: Variable | None
    slices: pd.Categorical | None
    incomplete: int
    weightless: int


def complete(variables: Mapping[str, Variable], index: pd.Index, missing: str) -> Array | None:
    """Mark the rows that have every variable; None if they all do. Refuse infinite values."""
    absent = {name: gaps for name, one in variables.items() if (gaps := one.missing()) is not None}
    if not absent:
        return None
    kept = ~np.logical_or.reduce(list(absent.values()))
    for name, gaps in absent.items():
        if missing == "raise" and gaps.any():
            raise _bad_rows(name, "missing", gaps, index, "Fill them, or use missing='drop'.")
        if not variables[name].is_factor and (bad := np.isinf(variables[name].values) & kept).any():
            raise _bad_rows(name, "infinite", bad, index, "Correct them, or set them to NaN.")
    return kept


def _bad_rows(name: str, what: str, bad: Array, index: pd.Index, remedy: str) -> SDRError:
    return SDRError(
        f"Column {name!r} is {what} in {bad.sum():,} of {len(bad):,} rows, first in row "
        f"{index[bad].tolist()[0]!r}. {remedy}"
    )


def read_rows(frame: Frame, formula: Formula, per_row: Mapping[str, Any], missing: str) -> Rows:
    """`per_row` holds whichever of weights, group and slices were given."""
    names = variables_of([*formula.responses, *formula.factors])
    variables = {name: read(frame[name], name) for name in names}
    # Slice labels may be given for only the rows used, which are not known yet.
    labels = per_row.get("slices", "")
    deferred = np.ndim(labels) == 1 and len(labels) < len(frame)
    extras = {
        key: read_argument(frame, frame.index, key, value)
        for key, value in per_row.items()
        if not (deferred and key == "slices")
    }
    for key, extra in extras.items():
        if len(extra.values) != len(frame):
            raise SDRError(
                f"{key} has {len(extra.values):,} values, but the data have {len(frame):,} rows. "
                "Give one for each row, or the name of a column."
            )
    everything = variables | {f"{key}=": extra for key, extra in extras.items()}
    kept = complete(everything, frame.index, missing)
    n_complete = len(frame) if kept is None else int(kept.sum())
    if "weights" in extras:
        _check_weights(extras["weights"])
        counted = extras["weights"].values > 0
        kept = counted if kept is None else kept & counted
    index = frame.index
    if kept is not None and not kept.all():
        index = index[kept]
        variables = {name: one.take(kept) for name, one in variables.items()}
        extras = {key: one.take(kept) for key, one in extras.items()}
    slices = read_argument(frame, index, "slices", labels) if deferred else extras.get("slices")
    if slices is not None and (len(slices.values) != len(index) or slices.missing() is not None):
        raise SDRError(
            f"slices has {len(slices.values):,} labels, but the fit uses {len(index):,} rows. "
            "Give a count, or one label for each row, none of them missing."
        )
    return Rows(
        index,
        variables,
        extras["weights"].values.astype(float) if "weights" in extras else None,
        extras.get("group"),
        None if slices is None else slices.as_factor(),
        len(frame) - n_complete,
        n_complete - len(index),
    )


def read_argument(frame: Frame, index: pd.Index, key: str, value: Any) -> Variable:
    if isinstance(value, str):
        variable = read(frame[tidy(value)], value)
    elif np.ndim(value) == 1:
        variable = read(pd.Series(_aligned(value, index, key), copy=True), key)
    else:
        given = f"an array of shape {np.shape(value)}" if np.ndim(value) else repr(value)
        raise SDRError(f"{key} must be a column name or one value for each row, not {given}.")
    if variable.kind == "text" and key != "weights":
        check_spelling(variable.values.categories, value if isinstance(value, str) else key)
    return variable


def _aligned(value: Any, index: pd.Index, key: str) -> Any:
    """A Series is matched by its labels, as in pandas, provided that they identify the rows."""
    if not isinstance(value, pd.Series) or value.index.equals(index):
        return value
    if value.index.is_unique and index.is_unique and index.isin(value.index).all():
        return value.reindex(index)
    raise SDRError(
        f"{key} is a Series whose index differs from that of the rows. Align it, or pass "
        f"{key}.to_numpy() to match by position."
    )


def _check_weights(weights: Variable) -> None:
    if weights.kind not in ("numbers", "true or false"):
        raise SDRError(f"weights holds {weights.kind}: give counts of 0 or more.")
    bad = weights.values[(weights.values < 0) | (weights.values > np.floor(weights.values))]
    if len(bad):
        raise SDRError(
            f"weights holds {bad[0]:g}, but weights are frequencies: whole numbers of 0 or more "
            "that say how often each row was observed. Survey and precision weights would give "
            "wrong p-values."
        )
    if np.nansum(weights.values, dtype=float) >= 2**53:
        raise SDRError("weights add up to more than 9e15, too many to count. Give frequencies.")

"""The value of one factor in every row as given, before any row is dropped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from ..progress import track
from .bases import Memory, State
from .categories import Declared
from .formula import Factor
from .interpreter import Interpreter
from .syntax import Node
from .variables import Kind, Variable, least_numeric, read

# Text must not pose as categories, or whatever is made of it would count as a declared factor.
_DTYPES: dict[Kind, Any] = {"text": object, "categories": None}
# Enough rows for a rolling window to differ, and few enough to cost nothing.
_PROBE_ROWS = 200
# Two values agree within rounding: of the value itself, or of the column's range after a
# subtraction has cancelled its leading digits.
_ROUNDING = 1e-14
_RANGE_ROUNDING = 1e-9
# A generous count of the working arrays that an expression holds at once.
_WORKING_ARRAYS = 10


@dataclass(frozen=True, eq=False)
class Value:
    """A factor's value: numeric `columns` by suffix, or `levels` and how to code them.

    `kind` is None for a basis, and for a factor that the formula declares to be one.
    """

    columns: dict[str, Array] = field(default_factory=dict)
    levels: pd.Categorical | None = None
    contrasts: Any = None
    baseline: Any = None
    kind: Kind | None = None

    @classmethod
    def of(cls, variable: Variable) -> Value:
        if variable.is_factor:
            return cls(levels=variable.values, kind=variable.kind)
        return cls({"": variable.values}, kind=variable.kind)

    @classmethod
    def joined(cls, parts: Sequence[Value]) -> Value:
        """End to end. A part that is all gaps may not show that it is of levels."""
        first = max(parts, key=lambda part: part.levels is not None)
        if first.levels is None:
            columns = {
                key: np.concatenate([one.columns[key] for one in parts]) for key in first.columns
            }
            return replace(first, columns=columns)
        values = pd.concat([pd.Series(one.as_factor().levels) for one in parts])
        return replace(first, levels=pd.Categorical(values))

    def take(self, rows: Array | None) -> Value:
        if rows is None:
            return self
        columns = {key: column[rows] for key, column in self.columns.items()}
        levels = None if self.levels is None else self.levels[rows]
        return replace(self, columns=columns, levels=levels)

    def as_factor(self) -> Value:
        if self.levels is not None:
            return self
        levels = Variable(self.kind or "numbers", self.columns[""]).as_factor()
        return Value(levels=levels, kind=self.kind)

    def gaps(self) -> Array:
        if self.levels is not None:
            return self.levels.codes < 0
        return np.logical_or.reduce([np.isnan(column) for column in self.columns.values()])

    def infinite(self) -> Array:
        if self.levels is not None:
            return np.zeros(len(self.levels), bool)
        return np.logical_or.reduce([np.isinf(column) for column in self.columns.values()])

    def agrees(self, other: Value, slack: Mapping[str, float]) -> bool:
        gaps = self.gaps()
        if not np.array_equal(gaps, other.gaps()):
            return False
        if gaps.all():
            return True
        if self.levels is not None and other.levels is not None:
            return list(self.levels[~gaps]) == list(other.levels[~gaps])
        return self.columns.keys() == other.columns.keys() and all(
            np.allclose(column, other.columns[key], _ROUNDING, slack[key], equal_nan=True)
            for key, column in self.columns.items()
        )

    def rounding(self) -> dict[str, float]:
        """For each column, a difference small enough to be rounding error."""
        finite = {key: x[np.isfinite(x)].astype(float) for key, x in self.columns.items()}
        return {key: np.ptp(_RANGE_ROUNDING * x) if len(x) else 0.0 for key, x in finite.items()}


@dataclass(frozen=True, eq=False)
class Outcome:
    """An expression's value, what it learned, and its rows that are `missing` or `undefined`.

    It is not `rowwise` if its value in one row depends on other rows, as in x - x.mean().
    """

    value: Value
    state: State
    rowwise: bool
    missing: Array
    undefined: Array

    def check_defined(self, factor: Factor, used: Array, index: pd.Index) -> None:
        bad = self.undefined & used
        if not bad.any():
            return
        is_factor = self.value.kind is None and self.value.levels is not None
        what = "is outside its levels" if is_factor else "is infinite or undefined"
        cause = " (as log(0) and log(-1) are)" if "log" in factor.label else ""
        raise SDRError(
            f"{factor.label} {what}{cause} in {bad.sum():,} of {used.sum():,} rows, first in row "
            f"{index[bad].tolist()[0]!r}. Correct those rows, set them to NaN, or change the term."
        )


@dataclass(frozen=True, eq=False)
class Expression:
    """A factor that has code, with the variables that it uses and the caller's names.

    With `series`, it is evaluated on each of those runs of rows apart, in their order.
    """

    factor: Factor
    inputs: list[Variable]
    scope: Mapping[str, Any]
    series: Sequence[Array] = ()

    @classmethod
    def of(cls, factor: Factor, variables: Any, scope: Mapping[str, Any]) -> Expression:
        return cls(factor, [variables[name] for name in factor.variables], scope)

    def take(self, rows: Array) -> Expression:
        return replace(self, inputs=[one.take(rows) for one in self.inputs], series=())

    def learn(
        self, weights: Array, repeats: Array | None = None, pooled: Sequence[Any] = ()
    ) -> Outcome:
        """Scalings and bases learn by `weights`, which are 0 in the rows that are not used.

        `repeats` are frequency weights, for statistics that no function of ours computes.
        """
        state: State = []
        value = self.evaluate(Memory(state, weights, pooled))
        outcome = self._outcome(value, state, self._is_rowwise(value, state))
        if repeats is None or outcome.rowwise or self.depends_on_order(outcome):
            return outcome
        return self._as_if_repeated(weights, repeats)

    def replay(self, state: State) -> Outcome:
        value = self.evaluate(Memory(state))
        # x.fillna(x.mean()) shows what it is only where there are gaps.
        is_whole = all(one.missing() is None for one in self.inputs)
        return self._outcome(value, state, is_whole or self._is_rowwise(value, state))

    def evaluate(self, memory: Memory, *, mend: bool = False, rowwise: bool = True) -> Value:
        assert self.factor.code is not None
        if self.series:
            parts = [
                self.take(rows).evaluate(Memory(memory.state), mend=mend, rowwise=rowwise)
                for rows in track(self.series, f"Evaluating {self.factor.label}")
            ]
            return Value.joined(parts).take(np.argsort(np.concatenate(self.series)))
        columns = [pd.Series(one.values, dtype=_DTYPES.get(one.kind, float)) for one in self.inputs]
        dates = [Node("column", i) for i, one in enumerate(self.inputs) if one.kind == "dates"]
        interpreter = Interpreter(columns, self.scope, memory, mend, rowwise, dates)
        try:
            with np.errstate(all="ignore"):
                return _interpret(interpreter(self.factor.code), self.factor.label, interpreter.n)
        except Exception as error:
            raise SDRError(
                f"{self.factor.label} cannot be evaluated: {str(error).rstrip('.')}.{self._hint()}"
            ) from error

    def _hint(self) -> str:
        if self.factor.code and self.factor.code.value in ("factor", "C", "relevel", "ordered"):
            return ""
        for name, one in zip(self.factor.variables, self.inputs, strict=True):
            if one.is_factor:
                levels = one.values.categories.map(str)
                example = f" (it holds {least_numeric(levels)!r})" if len(levels) else ""
                return f" Column {name!r} is not numeric{example}: convert it first."
        return ""

    def _outcome(self, value: Value, state: State, rowwise: bool) -> Outcome:
        missing = gaps = value.gaps()
        if gaps.any():
            missing = gaps & self.evaluate(Memory(state), mend=True, rowwise=rowwise).gaps()
        undefined = (gaps | value.infinite()) & ~missing
        return Outcome(value, state, rowwise, missing, undefined)

    def _keeps_its_values(self, value: Value, state: State, probes: Iterator[Array]) -> bool:
        slack = value.rounding()
        try:
            return all(
                value.take(rows).agrees(self.take(rows).evaluate(Memory(state)), slack)
                for rows in probes
            )
        except SDRError:
            return False

    def _is_rowwise(self, value: Value, state: State) -> bool:
        return self._keeps_its_values(value, state, _probes(value, self.inputs))

    def along(self, series: Sequence[Array], state: State) -> Outcome:
        """Within each of the `series`, which together hold every row."""
        ordered = replace(self, series=series)
        return ordered._outcome(ordered.evaluate(Memory(state)), state, rowwise=False)

    def depends_on_order(self, outcome: Outcome) -> bool:
        if outcome.rowwise:
            return False
        n = len(self.inputs[0].values)
        # Reversed and then rotated, since a centred window survives the first alone.
        shuffled = np.roll(np.arange(n)[::-1], n // 3)
        return not self._keeps_its_values(outcome.value, outcome.state, iter([shuffled]))

    def _as_if_repeated(self, weights: Array, repeats: Array) -> Outcome:
        """x.rank() or median(x) cannot be told the weights, so it gets the rows repeated."""
        subject = f"With these weights, {self.factor.label}"
        checks.room(_WORKING_ARRAYS * repeats.sum(), subject, "Compute it as a column.")
        counts = repeats.astype(np.intp)
        copies = np.repeat(np.arange(len(counts)), counts)
        found = self.take(copies).learn((weights > 0)[copies].astype(float))
        first = np.minimum(np.cumsum(counts) - counts, len(copies) - 1)
        missing = found.missing[first] & (counts > 0)
        return Outcome(found.value.take(first), found.state, False, missing, found.undefined[first])


def _interpret(result: Any, label: str, n: int) -> Value:
    if isinstance(result, Declared) and len(result.levels) == n:
        return Value(levels=result.levels, contrasts=result.contrasts, baseline=result.baseline)
    if isinstance(result, pd.DataFrame):
        result = dict(result.items())
    elif not isinstance(result, dict) and np.ndim(result) == 2:
        result = dict(enumerate(np.asarray(result).T, start=1))
    parts = list(result.values()) if isinstance(result, dict) else [result]
    is_regrouped = isinstance(getattr(result, "index", None), pd.MultiIndex)
    if is_regrouped or not parts or any(np.shape(part) != (n,) for part in parts):
        raise ValueError("it does not give one value for each row")
    if isinstance(result, dict):
        return Value({f"[{key}]": np.array(part, float) for key, part in result.items()})
    return Value.of(read(pd.Series(result, copy=True), label))


def _probes(value: Value, inputs: list[Variable]) -> Iterator[Array]:
    """Sets of rows whose summaries are far from those of all the rows, and rows with gaps."""
    key = next(iter(value.columns.values())) if value.levels is None else value.levels.codes
    known = np.flatnonzero(~value.gaps())
    if len(known):
        yield from known[[[key[known].argmin()], [key[known].argmax()]]]
    count = min(len(key) // 3, _PROBE_ROWS)
    for one in inputs:
        if count:
            values = one.values.codes if one.is_factor else one.values
            order = np.argpartition(values, [count, -count])
            yield from (order[:count], order[-count:])
        if (gaps := one.missing()) is not None and gaps.any():
            yield np.flatnonzero(gaps)[:_PROBE_ROWS]

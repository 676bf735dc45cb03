"""Evaluate a formula on the rows as given, and then choose the rows that a fit uses."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from ..sample.row_arrays import WeightKind
from .bases import State
from .expressions import Expression, Outcome, Value
from .formula import Factor, Formula, variables_of
from .request import Request, read_argument
from .table import Table
from .variables import Variable

# For one partition of the data: what some expressions have learnt from all of them.
type Pooled = Mapping[Factor, State]

# Losing more than this share of the rows to gaps is worth a warning.
_HEAVY_LOSS = 1 / 5


@dataclass(frozen=True)
class Losses:
    """Of `total` rows, those `outside` the subset, then the `incomplete`, then the `weightless`.

    `gaps` counts, within the subset, the rows that lack each column or term.
    """

    total: int = 0
    outside: int = 0
    incomplete: int = 0
    weightless: int = 0
    gaps: Mapping[str, int] = field(default_factory=dict)

    def __add__(self, other: Losses) -> Losses:
        names = {**self.gaps, **other.gaps}
        return Losses(
            self.total + other.total,
            self.outside + other.outside,
            self.incomplete + other.incomplete,
            self.weightless + other.weightless,
            {name: self.gaps.get(name, 0) + other.gaps.get(name, 0) for name in names},
        )

    @property
    def left(self) -> int:
        return self.total - self.outside - self.incomplete - self.weightless

    @property
    def heavy(self) -> bool:
        return self.incomplete > _HEAVY_LOSS * (self.total - self.outside)

    @property
    def cause(self) -> str:
        chosen = self.total - self.outside
        worst = sorted(self.gaps, key=lambda name: -self.gaps[name])
        named = (f"{name!r} is missing in {self.gaps[name]:,} of {chosen:,}" for name in worst)
        return (
            f"Missing values removed {self.incomplete:,} of {chosen:,} rows: "
            f"{checks.listing(named, 5)}. Leave out such columns, or fill them."
        )

    def require_rows(self) -> None:
        if self.left:
            return
        if not self.total:
            raise SDRError("The data have no rows.")
        if self.outside == self.total:
            raise SDRError(f"subset is true in none of the {self.total:,} rows.")
        if self.weightless:
            raise SDRError("Every complete row has a weight of 0.")
        raise SDRError(f"No complete rows are left. {self.cause}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """If many rows were lost, say so in any refusal, since that may be its real cause."""
        try:
            yield
        except SDRError as error:
            if not self.heavy:
                raise
            raise type(error)(f"{error} {self.cause}") from None


@dataclass(frozen=True, eq=False)
class Rows:
    """`used` marks the rows of a fit. The `arguments`, such as weights, have every row."""

    used: Array
    arguments: Mapping[str, Variable]
    losses: Losses
    rowwise: bool = True

    @cached_property
    def kept(self) -> Array | None:
        """`used`, or None if that is every row."""
        return None if self.used.all() else self.used

    @property
    def weight_kind(self) -> WeightKind:
        return "sampling" if "sampling_weights" in self.arguments else "frequency"

    @cached_property
    def weights(self) -> Array | None:
        """Of the rows used. Sampling weights are scaled to have mean 1."""
        weights = self.given_weights
        if weights is None or self.weight_kind == "frequency" or not len(weights):
            return weights
        weights = weights / weights.max()
        return weights / weights.mean()

    @property
    def given_weights(self) -> Array | None:
        given = self.arguments.get("weights") or self.arguments.get("sampling_weights")
        return None if given is None else given.take(self.kept).values.astype(float)

    @property
    def frequencies(self) -> Array | None:
        return self.weights if self.weight_kind == "frequency" else None

    def labels(self, key: str) -> pd.Categorical | None:
        """The cluster, group or slice of each row used."""
        given = self.arguments.get(key)
        return None if given is None else given.take(self.kept).as_factor()

    def spread(self, part: Variable) -> Variable:
        """Values for the rows used, with gaps in the others."""
        position = np.where(self.used, np.cumsum(self.used) - 1, -1)
        if part.is_factor:
            return replace(part, values=part.values.take(position, allow_fill=True))
        return replace(part, values=np.where(self.used, part.values[position], np.nan))

    def learn(self, expression: Expression, pooled: Pooled) -> Outcome:
        weights = self.used.astype(float)
        if self.weights is not None:
            weights[self.used] = self.weights
        given = self.arguments.get("weights")
        repeats = None if given is None else np.nan_to_num(given.values.astype(float), posinf=0)
        outcome = expression.learn(weights, repeats, pooled.get(expression.factor, ()))
        if "time" in self.arguments and expression.depends_on_order(outcome):
            return expression.along(self._series(expression.factor), outcome.state)
        return outcome

    def _series(self, factor: Factor) -> list[Array]:
        """Each cluster's rows in order of time. Those that lack either are a series apart."""
        times = self.arguments["time"].as_factor().codes
        given = self.arguments.get("cluster")
        units = np.zeros(len(times), int) if given is None else given.as_factor().codes
        units = np.where(times < 0, -1, units)
        order = np.lexsort([times, units])
        is_new = np.diff(units[order]) != 0
        if (~is_new & (np.diff(times[order]) == 0) & (units[order][1:] >= 0)).any():
            raise SDRError(
                f"{factor.label} depends on the order of the rows, but some of one series have "
                "the same time. Give cluster= the label of each series, or one row for each time."
            )
        return np.split(order, np.flatnonzero(is_new) + 1)


@dataclass(frozen=True, eq=False)
class Evaluated:
    """The columns and the expressions of a formula in every row, and the rows that are used."""

    table: Table
    rows: Rows
    outcomes: Mapping[Factor, Outcome]

    def __getitem__(self, factor: Factor) -> Value:
        if factor.code is None:
            return Value.of(self.table[factor.label])
        return self.outcomes[factor].value

    def in_rows_used(self, factor: Factor) -> Value:
        return self[factor].take(self.rows.kept)


def evaluate(
    table: Table, formula: Formula, request: Request, pooled: Pooled = frozendict()
) -> Evaluated:
    """An expression may open gaps or fill them, so it must learn again when rows go."""
    chosen, rowwise = request.subset(table)
    # Slice labels may be given for only the rows used, which are not known yet.
    labels = request.per_row.get("slices", "")
    is_deferred = not isinstance(labels, str) and len(labels) < len(table)
    keys = [key for key in request.per_row if key != "subset"]
    arguments = {
        key: request.read(table, key) for key in keys if not (is_deferred and key == "slices")
    }
    variables = {name: table[name] for name in variables_of(formula.every_factor)}
    suspects = _suspects(variables | {f"{key}=": one for key, one in arguments.items()})
    needed = {factor.label for factor in formula.every_factor if factor.code is None}
    gaps = {
        name: mask for name, mask in suspects.items() if name in needed or name not in variables
    }
    scope = formula.scope
    waiting = [Expression.of(one, variables, scope) for one in formula.every_factor if one.code]
    outcomes: dict[Factor, Outcome] = {}
    rows = _choose(chosen, gaps, arguments)
    while waiting and rows.used.any():
        for expression in waiting:
            outcome = outcomes[expression.factor] = rows.learn(expression, pooled)
            for name, mask in _blame(expression.factor, outcome.missing, suspects).items():
                gaps[name] = mask | gaps.get(name, False)
        before = rows.losses.left
        rows = _choose(chosen, gaps, arguments)
        waiting = [
            one for one in waiting if outcomes[one.factor].state and rows.losses.left < before
        ]
    if request.missing == "raise":
        for name, mask in gaps.items():
            _refuse(
                name, "missing", mask & chosen, table.index, "Fill them, or use missing='drop'."
            )
    inputs = variables | {f"{key}=": one for key, one in arguments.items()}
    check_finite({name: inputs[name] for name in suspects}, outcomes, rows.used, table.index)
    if is_deferred:
        rows = _with_slices(rows, table, labels)
    return Evaluated(table, replace(rows, rowwise=rowwise), outcomes)


def evaluate_again(old: Evaluated, formula: Formula, pooled: Pooled = frozendict()) -> Evaluated:
    """Another formula on the same rows. One that has gaps there is refused."""
    table = old.table
    rows = old.rows
    scope = formula.scope
    outcomes = dict(old.outcomes)
    for factor in formula.every_factor:
        if factor in outcomes:
            continue
        variables = {name: table[name] for name in factor.variables}
        suspects = _suspects(variables)
        if factor.code is not None:
            outcomes[factor] = rows.learn(Expression.of(factor, variables, scope), pooled)
        gaps = outcomes[factor].missing if factor.code else suspects.get(factor.label)
        if gaps is not None and (count := int((gaps & rows.used).sum())):
            raise SDRError(
                f"{factor.label} is missing in {count:,} of the {rows.losses.left:,} rows of the "
                "fit, and models must share their rows. Fill it, or start from a fit that has it."
            )
        new = {factor: outcomes[factor]} if factor.code else {}
        check_finite({name: variables[name] for name in suspects}, new, rows.used, table.index)
    return Evaluated(table, rows, outcomes)


def _suspects(variables: Mapping[str, Variable]) -> dict[str, Array]:
    """The gaps of each variable that has a missing or an infinite value."""
    return {name: gaps for name, one in variables.items() if (gaps := one.missing()) is not None}


def _blame(factor: Factor, missing: Array, suspects: Mapping[str, Array]) -> dict[str, Array]:
    """Put an expression's gaps down to its columns, and the rest, such as a lag's, to itself."""
    blamed = {name: missing & suspects[name] for name in factor.variables if name in suspects}
    rest = missing & ~np.logical_or.reduce([*blamed.values(), np.zeros(len(missing), bool)])
    return blamed | ({factor.label: rest} if rest.any() else {})


def _choose(chosen: Array, gaps: Mapping[str, Array], arguments: Mapping[str, Variable]) -> Rows:
    complete = chosen.copy()
    for mask in gaps.values():
        complete &= ~mask
    weights = arguments.get("weights") or arguments.get("sampling_weights")
    used = complete if weights is None else complete & (weights.values > 0)
    if weights is not None:
        key = "weights=" if "weights" in arguments else "sampling_weights="
        _refuse(key, "infinite", used & np.isinf(weights.values), None, "Correct them.")
    counts = {name: int(np.count_nonzero(mask & chosen)) for name, mask in gaps.items()}
    sizes = [len(chosen), *(int(np.count_nonzero(mask)) for mask in (chosen, complete, used))]
    outside, incomplete, weightless = (-np.diff(sizes)).tolist()
    counts = {name: count for name, count in counts.items() if count}
    return Rows(used, arguments, Losses(len(chosen), outside, incomplete, weightless, counts))


def check_finite(
    variables: Mapping[str, Variable],
    outcomes: Mapping[Factor, Outcome],
    used: Array,
    index: pd.Index,
) -> None:
    for name, one in variables.items():
        if not one.is_factor:
            bad = np.isinf(one.values) & used
            _refuse(name, "infinite", bad, index, "Correct them, or set them to NaN.")
    for factor, outcome in outcomes.items():
        outcome.check_defined(factor, used, index)


def _refuse(name: str, what: str, bad: Array, index: pd.Index | None, remedy: str) -> None:
    if bad.any():
        first = "" if index is None else f", first in row {index[bad].tolist()[0]!r}"
        raise SDRError(
            f"Column {name!r} is {what} in {bad.sum():,} of {len(bad):,} rows{first}. {remedy}"
        )


def _with_slices(rows: Rows, table: Table, labels: object) -> Rows:
    slices = read_argument(table, table.index[rows.used], "slices", labels)
    if len(slices.values) != rows.losses.left or slices.missing() is not None:
        raise SDRError(
            f"slices has {len(slices.values):,} labels, but the fit uses {rows.losses.left:,} "
            "rows. Give a count, or one label for each row, none of them missing."
        )
    return replace(rows, arguments={**rows.arguments, "slices": rows.spread(slices)})

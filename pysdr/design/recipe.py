"""All that was learned from the fitted rows, so that other rows are coded in the same way."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import SDRError
from ..numerics.arrays import Array
from .bases import State
from .encoding import Coding, Layout
from .expressions import Expression, Outcome, Value
from .formula import Factor, Formula, Term, variables_of
from .frames import Frame
from .rows import check_finite
from .transforms import Transform
from .variables import Kind, Variable, read

ValueOf = Callable[[Factor], Value]

# The fitted levels that a refusal lists.
_LISTED_LEVELS = 20


class Matrices(NamedTuple):
    """The predictors (p, n), and the covariates (n, k) and the offset (n,) if there are any."""

    columns: Array
    covariates: Array | None
    offset: Array | None


@dataclass(frozen=True, eq=False)
class Recipe:
    """What is known of each variable (`kinds`) and of each factor.

    `states` hold the centres and knots of the expressions, and `suffixes` the column names of
    the bases. `whole` holds the expressions whose value in one row depends on the other rows.
    """

    formula: Formula
    kinds: dict[str, Kind]
    states: dict[Factor, State]
    suffixes: dict[Factor, list[str]]
    levels: dict[Factor, pd.Index]
    codings: dict[Factor, Coding]
    ordered: frozenset[Factor]
    whole: frozenset[Factor]
    transform: str | None
    transforms: dict[Factor, Transform]
    intercept: bool = True
    """Without one, the first factor has a column for every level. Only `link()` wants that."""

    def layout_of(self, terms: tuple[Term, ...]) -> Layout:
        return Layout.of(terms, self.suffixes, self.levels, self.codings, self.intercept)

    @cached_property
    def layout(self) -> Layout:
        return self.layout_of(self.formula.terms)

    @cached_property
    def covariate_layout(self) -> Layout:
        return self.layout_of(self.formula.covariates)

    def code(self, value_of: ValueOf, n: int) -> Matrices:
        """From the values of the factors in n rows that have no gaps."""
        return Matrices(self.predictors(value_of, n), *self.linear_part(value_of, n))

    def predictors(self, value_of: ValueOf, n: int) -> Array:
        def prepared(factor: Factor) -> Value:
            value = self.relevel(factor, value_of(factor))
            if factor in self.transforms:
                return Value({"": self.transforms[factor](value.columns[""])})
            return value

        return self.layout.fill(prepared, n)

    def linear_part(self, value_of: ValueOf, n: int) -> tuple[Array | None, Array | None]:
        def prepared(factor: Factor) -> Value:
            return self.relevel(factor, value_of(factor))

        covariates = self.covariate_layout.fill(prepared, n).T if self.formula.covariates else None
        offsets = [prepared(factor).columns[""] for factor in self.formula.offsets]
        return covariates, np.sum(offsets, axis=0, dtype=float) if offsets else None

    def relevel(self, factor: Factor, value: Value) -> Value:
        """Give a factor the fitted levels, refusing any other."""
        known = self.levels.get(factor)
        if known is None:
            if list(value.columns) != self.suffixes.get(factor, [""]):
                raise SDRError(f"{factor.label} no longer gives the numeric columns of the fit.")
            return value
        found = value.as_factor().levels
        assert found is not None
        position = {level: i for i, level in enumerate(known)}
        codes = np.array([position.get(level, -1) for level in found.categories], int)[found.codes]
        if (codes < 0).any():
            raise SDRError(
                f"{factor.label} has the level {found[codes < 0].tolist()[0]!r}, which the fit "
                f"never saw. Its levels are {known[:_LISTED_LEVELS].tolist()}. Drop or recode "
                "those rows."
            )
        return Value(levels=pd.Categorical.from_codes(codes, known))

    def replay(self, frame: Frame) -> tuple[Array, Array]:
        """The predictor columns of the complete rows of new data, and a mask of those rows."""
        value_of, kept = self._read(frame, self.formula.factors)
        if not kept.any():
            return np.zeros((len(self.layout.columns), 0)), kept
        return self.predictors(value_of, int(kept.sum())), kept

    def replay_linear(self, frame: Frame) -> tuple[Array | None, Array | None]:
        """The covariates and the offset of every row of new data, NaN where either has a gap."""
        value_of, kept = self._read(frame, self.formula.linear_factors)
        width = len(self.covariate_layout.columns)
        covariates = np.full((len(frame), width), np.nan) if self.formula.covariates else None
        offset = np.full(len(frame), np.nan) if self.formula.offsets else None
        if kept.any():
            parts = self.linear_part(value_of, int(kept.sum()))
            for whole, part in zip((covariates, offset), parts, strict=True):
                if whole is not None:
                    whole[kept] = part
        return covariates, offset

    def _read(self, frame: Frame, factors: list[Factor]) -> tuple[ValueOf, Array]:
        self.require_rowwise(factors)
        variables = {
            name: self.conform(name, read(frame[name], name)) for name in variables_of(factors)
        }
        kept = np.ones(len(frame), bool)
        suspects = {name: one for name, one in variables.items() if one.missing() is not None}
        for factor in factors:
            if factor.code is None and factor.label in suspects:
                kept &= ~Value.of(variables[factor.label]).gaps()
        outcomes = self.evaluate(factors, variables) if kept.any() else {}
        for factor, outcome in outcomes.items():
            if not outcome.rowwise:
                raise _not_rowwise(factor)
            kept &= ~outcome.missing
        check_finite(suspects, outcomes, kept, frame.index)
        rows = None if kept.all() else kept

        def value_of(factor: Factor) -> Value:
            value = outcomes[factor].value if factor.code else Value.of(variables[factor.label])
            return value.take(rows)

        return value_of, kept

    def evaluate(
        self, factors: Collection[Factor], variables: Mapping[str, Variable]
    ) -> dict[Factor, Outcome]:
        """The expressions among `factors`, by what they learned in the fit."""
        scope = self.formula.scope
        return {
            factor: Expression.of(factor, variables, scope).replay(self.states[factor])
            for factor in factors
            if factor.code
        }

    def require_rowwise(self, factors: list[Factor]) -> None:
        for factor in factors if self.whole else ():
            if factor in self.whole:
                raise _not_rowwise(factor)

    def conform(self, name: str, variable: Variable) -> Variable:
        """A new variable as the kind that was fitted, where that is only a matter of type."""
        fitted = self.kinds[name]
        if variable.kind == fitted:
            return variable
        is_fitted_factor = fitted in ("text", "categories")
        if not variable.is_factor and np.isnan(variable.values).all():
            empty = pd.Categorical([None] * len(variable.values))
            return Variable(fitted, empty if is_fitted_factor else variable.values)
        if fitted == "categories" and variable.kind in ("numbers", "true or false"):
            return Variable(fitted, variable.as_factor())
        both = {fitted, variable.kind}
        if both in ({"numbers", "true or false"}, {"text", "categories"}):
            return replace(variable, kind=fitted if is_fitted_factor else variable.kind)
        raise SDRError(
            f"Column {name!r} held {fitted} in the fit, but holds {variable.kind} in the new "
            "data. Convert it."
        )


def _not_rowwise(factor: Factor) -> SDRError:
    return SDRError(
        f"{factor.label} depends on all the rows at once, so it would mean something else "
        "on other rows. Use center() or scale(), or compute it as a column first."
    )

"""All that was learned from the fitted rows, so that other rows are coded in the same way."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import SDRError
from ..numerics.arrays import Array
from .encoding import Column, encode
from .expressions import State, Value, check_finite, evaluate
from .formula import Factor, Formula, variables_of
from .frames import Frame
from .rows import complete
from .transforms import Transform
from .variables import Kind, Variable, read


@dataclass(frozen=True, eq=False)
class Recipe:
    """`whole` holds the expressions whose value in one row depends on the other rows."""

    formula: Formula
    kinds: dict[str, Kind]
    states: dict[Factor, State]
    levels: dict[Factor, pd.Index]
    whole: frozenset[Factor]
    transform: str | None
    transforms: dict[Factor, Transform]

    def code(self, values: Mapping[Factor, Value]) -> tuple[list[Column], list[Array]]:
        """The predictor columns, from the values of the factors."""
        known = {factor: self.relevel(factor, values[factor]) for factor in self.formula.factors}
        for factor in self.transforms.keys() & known.keys():
            known[factor] = Value({"": self.transforms[factor](known[factor].columns[""])})
        return encode(self.formula.terms, known)

    def relevel(self, factor: Factor, value: Value) -> Value:
        """Give a factor the fitted levels, refusing any other."""
        if factor not in self.levels:
            return value
        known, found = self.levels[factor], value.levels
        if found is None:
            found = Variable(value.kind or "numbers", value.columns[""]).as_factor()
        codes = known.get_indexer(found.categories)[found.codes]
        if (codes < 0).any():
            raise SDRError(
                f"{factor.label} has the level {found[codes < 0].tolist()[0]!r}, which the fit "
                f"never saw. Its levels are {known.tolist()[:20]}. Drop or recode those rows."
            )
        return replace(value, levels=pd.Categorical.from_codes(codes, known))

    def replay(self, frame: Frame) -> tuple[list[Array], Array]:
        """The predictor columns of the complete rows of new data, and a mask of those rows."""
        factors = self.formula.factors
        self.require_rowwise(factors)
        variables = {name: read(frame[name], name) for name in variables_of(factors)}
        kept = complete(variables, frame.index, "drop")
        if kept is None:
            kept = np.ones(len(frame), bool)
        else:
            variables = {name: one.take(kept) for name, one in variables.items()}
        if not kept.any():
            return [], kept
        for name, one in variables.items():
            self.check_kind(name, one)
            if one.is_factor:
                variables[name] = replace(one, kind=self.kinds[name])
        values, scope = {}, self.formula.scope
        for factor in factors:
            state = copy.deepcopy(self.states[factor]) if factor.code else {}
            values[factor] = evaluate(factor, variables, scope, state)
            if factor.code:
                check_finite(factor, values[factor], frame.index[kept])
        return self.code(values)[1], kept

    def require_rowwise(self, factors: list[Factor]) -> None:
        for factor in self.whole.intersection(factors):
            raise SDRError(
                f"{factor.label} depends on all the rows at once, so it would mean something else "
                "on other rows. Use center() or scale(), or compute it as a column first."
            )

    def check_kind(self, name: str, variable: Variable) -> None:
        fitted = self.kinds[name]
        plain = {"numbers", "true or false"}
        if fitted in (variable.kind, "categories") or {fitted, variable.kind} <= plain:
            return
        if (fitted, variable.kind) != ("text", "categories"):
            raise SDRError(
                f"Column {name!r} held {fitted} in the fit, but holds {variable.kind} in the new "
                "data. Convert it."
            )

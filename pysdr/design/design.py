"""A formula and a frame, evaluated once."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from ..numerics.arrays import Array
from ..sample.sample import Source
from .encoding import Column
from .formula import Formula, Term, update
from .recipe import Matrices, Recipe
from .request import PER_ROW, Request
from .rows import Losses
from .syntax import Names
from .variables import Variable


@dataclass(frozen=True, eq=False, kw_only=True)
class Design(ABC):
    """The sample, and the names that turn its arrays back into the user's terms.

    For partitioned data `lazy` is the Dask frame, and `index` is None.
    """

    recipe: Recipe
    request: Request
    sample: Source
    losses: Losses
    names: Collection[str]
    """The columns of the data, used or not."""
    index: pd.Index | None = None
    group_levels: pd.Index | None = None
    lazy: Any = None

    @property
    def formula(self) -> Formula:
        return self.recipe.formula

    @property
    def columns(self) -> list[Column]:
        return self.recipe.layout.columns

    @property
    def covariate_columns(self) -> list[Column]:
        """Their `term` is a position in `formula.covariates`."""
        return self.recipe.covariate_layout.columns

    @property
    def ordered(self) -> tuple[bool, ...]:
        """For each response, whether it is an ordered categorical."""
        return tuple(factor in self.recipe.ordered for factor in self.formula.responses)

    @property
    def group_name(self) -> str | None:
        return self.request.name_of("group")

    @property
    def n_rows(self) -> int:
        return self.losses.left

    @property
    def incomplete(self) -> int:
        return self.losses.incomplete

    @property
    def weightless(self) -> int:
        return self.losses.weightless

    def with_terms(self, terms: tuple[Term, ...]) -> Design:
        """The design of other terms, on the same rows."""
        return self.with_formula(self.formula.with_terms(terms))

    def with_formula(self, formula: Formula) -> Self:
        """The design of another formula on the same rows, in which it must have no gaps."""
        return self._on_same_rows(formula, self.request)

    def parse(
        self, text: str | None, caller: Mapping[str, Any], covariates: str | None = "."
    ) -> Formula:
        """Read a change to the formula, such as ". ~ . - W + log(S)"."""
        return update(self.formula, text, self.names, caller, covariates)

    def updated(self, text: str | None, caller: Mapping[str, Any], **options: Any) -> Design:
        """With a changed formula, and any of `covariates`, `transform`, `missing` and `PER_ROW`.

        The rows stay the same unless an option in `PER_ROW`, such as `subset`, is given.
        """
        formula = self.parse(text, caller, options.pop("covariates", "."))
        request = self.request.changed(Names(self.names, caller), **options)
        if options.keys() & set(PER_ROW):
            return self._on_new_rows(formula, request)
        return self._on_same_rows(formula, request)

    @abstractmethod
    def _on_same_rows(self, formula: Formula, request: Request) -> Self: ...

    @abstractmethod
    def _on_new_rows(self, formula: Formula, request: Request) -> Self: ...

    @abstractmethod
    def variable(self, name: str) -> Variable:
        """A column of the data in the rows used: numbers (dates in days), or a Categorical."""

    @abstractmethod
    def varied(self, name: str, values: Any, rows: Array | None = None) -> Matrices:
        """The matrices as they would be if a variable had other values.

        `values` is one number or level, or one for each row used. `rows`, which are positions
        among those used, limit the result.
        """

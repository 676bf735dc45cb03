"""What a method is: a frozen set of options whose `fit` returns a frozen `Estimate`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..errors import Unavailable
from ..numerics.arrays import Array
from ..numerics.sample import Sample, Source

Columns = dict[str, Any]
"""A table, as its columns by name."""


@dataclass(frozen=True, eq=False)
class Detail:
    """A table of a method's own. Its first column labels the rows.

    `directions` (p, rows) gives each row a direction, to be shown by predictor.
    """

    title: str
    columns: Columns
    directions: Array | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    """`basis` is (p, d) on the scale of the predictors, with the leading direction first.

    `by_row` holds arrays with a value for each of `source.rows`. `state` is the method's
    own, for `refit` and `leave_one_out`.
    """

    basis: Array
    eigenvalues: Array | None = None
    facts: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    details: dict[str, Detail] = field(default_factory=dict)
    by_row: dict[str, Array] = field(default_factory=dict)
    state: Any = None


@dataclass(frozen=True)
class Method(ABC):
    """A subclass's fields are its options. It overrides the optional parts that it has."""

    name: ClassVar[str]
    title: ClassVar[str]
    rules: ClassVar[tuple[str, ...]] = ("cv", "bootstrap", "influence")
    """The rules for d that apply, the default first."""
    takes_classes: ClassVar[bool] = True
    """Whether the response may have more than two classes."""
    takes_groups: ClassVar[bool] = False
    takes_responses: ClassVar[bool] = False
    """Whether there may be several responses."""
    exhaustive: ClassVar[bool] = True
    """Whether the method can see a direction of any kind."""
    default_max_d: ClassVar[int] = 4
    permutations: ClassVar[int] = 500
    """The default number for the dimension test."""
    test_notes: ClassVar[tuple[str, ...]] = ()
    """What a reader of the dimension test should know."""

    @property
    def penalised(self) -> bool:
        """Whether the method copes with aliased predictors, and with more than rows."""
        return False

    @property
    def dimension_rules(self) -> tuple[str, ...]:
        return self.rules

    def prepare(self, source: Source) -> Source:
        """Add whatever the method needs of the rows, such as slices."""
        return source

    def max_d(self, source: Source) -> int:
        return source.p

    @abstractmethod
    def fit(self, source: Source, d: int, seed: int) -> Estimate: ...

    def refit(self, sample: Sample, estimate: Estimate, seed: int) -> Array:
        """The basis on slightly different rows, holding the tuning of `estimate` fixed."""
        return self.fit(sample, estimate.basis.shape[1], seed).basis

    def leave_one_out(self, source: Source, estimate: Estimate) -> Array | None:
        """(n, p, d): the basis without each of `source.rows`, faster than by `refit`."""
        return None

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        """The asymptotic test of each null dimension: `statistic`, `pvalue` and any more."""
        raise self.lacks("asymptotic dimension test", self.dimension_advice)

    def coordinate_test(
        self, source: Source, hypotheses: Sequence[Array], d: int | None
    ) -> Columns:
        """The asymptotic test that each set of columns is not needed, given `d` if not None."""
        raise self.lacks("asymptotic coordinate test", "Use test='robust'.")

    def permuted_dimension(
        self, source: Source, null: int, n_resamples: int, rng: np.random.Generator
    ) -> tuple[float, Array]:
        """A statistic for one null dimension, and its value in each permutation."""
        raise self.lacks("permutation test of the dimension", self.dimension_advice)

    @property
    def dimension_advice(self) -> str:
        if not self.dimension_rules:
            return "It finds one direction; for more, use method='dr', 'renyi' or 'mave'."
        return f"Use select_dimension(rule={self.dimension_rules[0]!r})."

    def lacks(self, what: str, advice: str) -> Unavailable:
        return Unavailable(f"method={self.name!r} has no {what}. {advice}")

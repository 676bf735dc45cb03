"""What a method is: a frozen set of options whose `fit` returns a frozen `Estimate`.

All else is optional. A method or an estimate has an ability if it has the members of that
protocol, and each test and each rule for d names the protocol that it needs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..errors import SDRError, Unavailable
from ..numerics.arrays import Array
from ..sample.needs import Needs
from ..sample.sample import Sample, Source

Columns = dict[str, Any]
"""A table, as its columns by name."""

VARIANTS = ("default", "published")
# Our choices of `refitted_rows`, at which refitting takes about a second or less: for a method
# that solves one eigenproblem, and for one that iterates over pairs of rows.
QUICK_REFIT_ROWS = 1_000
SLOW_REFIT_ROWS = 130


@dataclass(frozen=True)
class MethodInfo:
    """The facts about a method that no option changes."""

    name: str
    title: str
    accepts: Needs
    default_max_d: int = 4
    """The largest d that a rule tries. If it is 1, there is nothing to choose, and no rule."""
    rule_rows: int = 20_000
    """The most rows on which a rule for d fits the method over and over."""
    refitted_rows: int = 0
    """Up to this many rows, influence is found by refitting, since the update is approximate."""


@dataclass(frozen=True)
class Method(ABC):
    """A subclass's fields are its options."""

    @classmethod
    def of(cls, **options: Any) -> Method:
        """The method that these options ask for."""
        return cls(**options)

    @property
    @abstractmethod
    def info(self) -> MethodInfo: ...

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def label(self) -> str:
        """How an error names the method."""
        return f"method={self.name!r}"

    @property
    def penalised(self) -> bool:
        """Whether the method copes with aliased predictors, and with more than rows."""
        return False

    def prepare(self, source: Source) -> Source:
        """Add whatever the method needs of the rows, such as slices, or refuse them."""
        return source

    def max_d(self, source: Source) -> int:
        return source.p

    @abstractmethod
    def fit(self, source: Source, d: int, seed: int) -> Estimate: ...


@dataclass(frozen=True, eq=False)
class Detail:
    """A table of a method's own. Its first column labels the rows.

    `directions` (p, rows) gives each row a direction, to be shown by predictor.
    `samples` (rows, values) holds the values that each row sums up.
    """

    title: str
    columns: Columns
    directions: Array | None = None
    samples: Array | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    """A method's result. A family subclasses it with what its refits and updates need."""

    basis: Array
    """(p, d), on the scale of the predictors, with the leading direction first."""
    eigenvalues: Array | None = None
    tuned: Method | None = None
    """The method with its options fixed at what the data chose, if they chose any."""
    converged: bool = True
    kept: Sample | None = None
    """The rows that were not set aside, if any were. They then set the predictors' scale."""
    facts: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    details: dict[str, Detail] = field(default_factory=dict)
    by_row: dict[str, Array] = field(default_factory=dict)
    """Arrays with a value for each of `source.rows`."""

    @property
    def d(self) -> int:
        return self.basis.shape[1]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A kernel's eigenvalues, on a scale without units where their noise is of order 1/n.

    If y is independent of normal predictors, n times their sum is about `scale` times
    chi-squared on p times `df` degrees of freedom.
    """

    values: Array
    df: float
    scale: float


@dataclass(frozen=True, eq=False)
class Deleted:
    """(n, p, d): the basis without each of `source.rows`. If `approximate`, some may be off."""

    bases: Array
    approximate: bool = False
    refitted: int = 0
    """How many of the bases were found by refitting."""


# Optional, on a method.


@runtime_checkable
class FitsPath(Protocol):
    def path(self, source: Source, most: int, seed: int) -> list[Array]:
        """Bases of 1 to `most` directions, faster than by a fit for each."""


@runtime_checkable
class FitsBasis(Protocol):
    def basis(self, source: Source, d: int, seed: int) -> Array:
        """The basis of `fit`, without whatever is computed only to be reported."""


@runtime_checkable
class HasTargets(Protocol):
    def targets(self, rows: Sample, z: Array) -> Array:
        """(n, k): what the directions explain, if not the response's whole distribution."""


@runtime_checkable
class HasSpectrum(Protocol):
    def spectrum(self, source: Source) -> Spectrum: ...


@runtime_checkable
class TestsDimension(Protocol):
    @property
    def dimension_notes(self) -> tuple[str, ...]:
        """What a reader of the table should know."""

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        """The asymptotic test of each null dimension: `statistic`, `pvalue` and any more."""


@runtime_checkable
class PermutesDimension(Protocol):
    @property
    def default_permutations(self) -> int: ...

    @property
    def permutation_notes(self) -> tuple[str, ...]: ...

    def permuted_dimension(
        self, source: Source, null: int, n_resamples: int, rng: np.random.Generator
    ) -> tuple[float, Array]:
        """A statistic for one null dimension, and its value in each permutation."""


@runtime_checkable
class BootstrapsDimension(Protocol):
    def bootstrapped_dimension(
        self, source: Source, null: int, n_resamples: int, rng: np.random.Generator
    ) -> tuple[float, Array]:
        """A statistic for one null dimension, and its value in each resample under that null."""


@runtime_checkable
class TestsTerms(Protocol):
    def coordinate_test(
        self, source: Source, hypotheses: Sequence[Array], d: int | None
    ) -> Columns:
        """The asymptotic test that each set of columns is not needed, given `d` if not None."""


@runtime_checkable
class PermutesTerms(Protocol):
    def permuted_terms(
        self,
        source: Source,
        hypotheses: Sequence[Array],
        n_resamples: int,
        rng: np.random.Generator,
    ) -> Columns:
        """The permutation test that each set of columns is not needed."""


# Optional, on an estimate.


@runtime_checkable
class Refits(Protocol):
    def refit(self, sample: Sample) -> Array:
        """The basis on nearly the same rows: the local optimum near this one, with its tuning."""


@runtime_checkable
class Updates(Protocol):
    def leave_one_out(self) -> Deleted:
        """The basis without each row, faster than by refitting."""


def limit(method: Method, count: int, most: int, what: str, remedy: str) -> None:
    """Refuse more than `most` of something."""
    if count > most:
        raise SDRError(
            f"method={method.name!r} takes up to {most:,} {what}, but there are {count:,}. {remedy}"
        )


def lacks(method: Method, what: str, advice: str) -> Unavailable:
    return Unavailable(f"{method.label} has no {what}. {advice}")

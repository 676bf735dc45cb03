"""The default method: a penalised likelihood that is smooth in d free indices."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ... import checks
from ...errors import SDRError
from ...numerics.arrays import Array
from ...sample.needs import Needs
from ...sample.sample import Sample, Source
from ...smooth.families import Family
from ...smooth.fitted import Fitted
from ...smooth.optimiser import TOLERANCE
from ...smooth.path import MIN_GAIN
from ...smooth.response import FAMILIES, read_families
from ..protocols import Deleted, Estimate, Method, MethodInfo, limit
from .analysis import DEFAULT_MAX_D, MOST_CLASSES, MOST_DIRECTIONS, Analysis
from .wide import Wide

# Deleting one row of n gains about 1 / n of what a resample does, so it must be found finely.
_DELETION_TOLERANCE = 1e-7
# With fewer rows than this for each column, a free least-squares slope has more than double the
# variance that it has in long data.
_ROWS_PER_COLUMN = 2
# A penalised fit has at most one direction to so many rows. Our choice.
_ROWS_PER_DIRECTION = 4

NOT_CONVERGED = (
    "The fit did not converge, so its directions and standard errors are approximate. This "
    "happens when a direction explains almost nothing, or when there is almost no noise."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexEstimate(Estimate):
    fitted: Fitted

    def refit(self, sample: Sample) -> Array:
        return self.fitted.refitted_basis(sample, _DELETION_TOLERANCE)

    def leave_one_out(self) -> Deleted:
        return Deleted(self.fitted.deleted_bases(self.fitted.source.rows), approximate=True)


@dataclass(frozen=True)
class Index(Method):
    """`family` is a name, or one for each response. None takes the default for its type.
    `min_gain` is the least share of what is explained that a further index must add."""

    family: str | Sequence[str | None] | None = None
    min_gain: float = MIN_GAIN

    info = MethodInfo("index", "the index model", ~Needs.NONE, DEFAULT_MAX_D, rule_rows=4_000)

    def __post_init__(self) -> None:
        several = isinstance(self.family, list | tuple)
        for name in self.family if several else [self.family]:  # type: ignore[union-attr]
            if name is not None:
                checks.choice("family", name, FAMILIES)
        if not checks.is_number(self.min_gain) or not 0 <= self.min_gain < 1:
            raise SDRError(
                f"min_gain={self.min_gain!r} is not valid: give a share from 0 up to 1, as 0.01."
            )

    def family_names(self, responses: int) -> tuple[str | None, ...]:
        if self.family is None or isinstance(self.family, str):
            return (self.family,) * responses
        limit(self, len(self.family), responses, "families here", "Give one for each response.")
        return (*self.family, *[None] * (responses - len(self.family)))

    def families(self, source: Source) -> tuple[Family, ...]:
        return read_families(source, self.family_names(len(source.classes)))

    def prepare(self, source: Source) -> Source:
        limit(self, max(source.classes), MOST_CLASSES, "classes", "Use method='sir'.")
        return source

    def max_d(self, source: Source) -> int:
        return min(source.p, MOST_DIRECTIONS)

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        return self.estimate(self.smoother(source, self.families(source), d, seed))

    def estimate(self, fitted: Fitted) -> Estimate:
        return IndexEstimate(
            basis=fitted.basis,
            tuned=_Resumed(self.family, start=fitted),
            converged=fitted.state.converged,
            facts=_facts(fitted),
            notes=() if fitted.state.converged else (NOT_CONVERGED,),
            fitted=fitted,
        )

    def suited(self, ordered: Sequence[bool], source: Source) -> Index:
        """With the ordinal family for each `ordered` response that was given none, and with a
        penalty on the directions if the rows are too few for them."""
        pairs = zip(self.family_names(len(ordered)), ordered, strict=True)
        names = tuple(name or ("ordinal" if is_ordered else None) for name, is_ordered in pairs)
        wide = source.n < _ROWS_PER_COLUMN * source.p or source.p > checks.MAX_PREDICTORS
        return (PenalisedIndex if wide else Index)(names, self.min_gain)

    def smoother(self, source: Source, families: tuple[Family, ...], d: int, seed: int) -> Fitted:
        """The fit with families that were read elsewhere, as from all the folds."""
        return Analysis(source, families).given(d)


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalisedEstimate(Estimate):
    smoother: Fitted


@dataclass(frozen=True, eq=False, kw_only=True)
class _SparseEstimate(PenalisedEstimate):
    def leave_one_out(self) -> Deleted:
        """With the selection of columns held fixed."""
        return Deleted(self.smoother.deleted_bases(self.smoother.source.rows), approximate=True)


@dataclass(frozen=True)
class PenalisedIndex(Index):
    """For wide data. Its intervals and tests, if it can have any, are the unpenalised model's."""

    @property
    def penalised(self) -> bool:
        return True

    def max_d(self, source: Source) -> int:
        return min(super().max_d(source), max(source.n // _ROWS_PER_DIRECTION, 1))

    def smoother(self, source: Source, families: tuple[Family, ...], d: int, seed: int) -> Fitted:
        return Wide(source.rows, families, seed, self.min_gain).fit(d)[0]

    def fit(self, source: Source, d: int | None, seed: int) -> Estimate:
        """With no d, it takes as many indices as the columns that it keeps call for."""
        fitted, penalty = Wide(source.rows, self.families(source), seed, self.min_gain).fit(d)
        facts = _facts(fitted) | {"Penalty": penalty}
        kind = _SparseEstimate if fitted.is_selection else PenalisedEstimate
        return kind(basis=fitted.basis, facts=facts, smoother=fitted)


def _facts(fitted: Fitted) -> dict[str, str]:
    return {"Family": "; ".join(family.describe() for family in fitted.model.families)}


@dataclass(frozen=True)
class _Resumed(Index):
    """For resamples: it climbs from `start`, with the knots and the smoothing of that fit."""

    start: Fitted = field(kw_only=True)

    def basis(self, source: Source, d: int, seed: int) -> Array:
        return self.start.refitted_basis(source, TOLERANCE)

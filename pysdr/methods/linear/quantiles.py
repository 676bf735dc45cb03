"""Several directions from the slopes at several quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import checks
from ...errors import SDRError
from ...numerics.arrays import Array
from ...sample.sample import Sample, Source
from .. import fitting
from ..protocols import Columns, Deleted, Detail, Estimate, Method, MethodInfo
from .slope import LAD, is_flat

# Our limits: every percentile, and the directions that a rule tries by default.
_MOST_QUANTILES = 99
DEFAULT_MAX_D = 4


def checked_quantiles(quantile: Any) -> tuple[float, ...]:
    """The distinct values, in order."""
    values = sorted({checks.fraction("quantile", one) for one in quantile})
    if not 1 <= len(values) <= _MOST_QUANTILES:
        raise SDRError(
            f"quantile= has {len(values):,} values. Give 1 to {_MOST_QUANTILES}, such as "
            "[0.1, 0.5, 0.9]."
        )
    return tuple(values)


def quantile_facts(quantiles: tuple[float, ...]) -> dict[str, str]:
    return {"Quantiles": checks.listing(f"{tau:g}" for tau in quantiles)}


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantilesEstimate(Estimate):
    rows: Sample
    quantiles: tuple[float, ...]

    def leave_one_out(self) -> Deleted:
        """Each slope moves exactly. The whitening, in which they are pooled, stays."""
        lines = [LAD(tau).line_of(self.rows) for tau in self.quantiles]
        slopes = np.stack([line.slope + line.deletions() for line in lines], axis=-1)
        bases = np.linalg.svd(slopes, full_matrices=False).U[..., : self.d]
        return Deleted(self.rows.standard.whitening @ bases, approximate=self.d < len(lines))


@dataclass(frozen=True)
class Quantiles(Method):
    """The leading eigenvectors of the mean of b b', over the quantile slopes b on z."""

    quantile: tuple[float, ...]

    @property
    def info(self) -> MethodInfo:
        return replace(LAD.info, default_max_d=DEFAULT_MAX_D)

    def max_d(self, source: Source) -> int:
        return min(source.p, len(self.quantile))

    def path(self, source: Source, most: int, seed: int) -> list[Array]:
        return fitting.nested_path(self, source, most, seed)

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        rows = source.rows
        lines = [LAD(tau).line_of(rows) for tau in self.quantile]
        slopes = np.column_stack([line.slope for line in lines])
        vectors, lengths, _ = np.linalg.svd(slopes, full_matrices=False)
        found = sum(not is_flat(length, rows.y) for length in lengths)
        if not found:
            raise LAD().no_slope()
        if found < d:
            raise SDRError(
                f"The slopes at these quantiles span only {found} of {d} directions, as happens "
                "when much of the response is tied. Use other quantiles, or a smaller d."
            )
        whitening = rows.standard.whitening
        is_zero = [is_flat(line.slope, rows.y) for line in lines]
        directions = whitening @ np.where(is_zero, np.nan, slopes)
        table = {"quantile": self.quantile, "length": np.linalg.norm(slopes, axis=0)}
        return QuantilesEstimate(
            basis=whitening @ vectors[:, :d],
            converged=all(line.converged for line in lines),
            eigenvalues=lengths**2 / len(lines),
            facts=quantile_facts(self.quantile),
            details={"quantiles": Detail("The direction of each quantile", table, directions)},
            rows=rows,
            quantiles=self.quantile,
        )

    def permuted_terms(
        self,
        source: Source,
        hypotheses: Sequence[Array],
        n_resamples: int,
        rng: np.random.Generator,
    ) -> Columns:
        scores = [LAD(tau).scores for tau in self.quantile]
        return LAD().permuted_slopes(source.rows, hypotheses, scores, n_resamples, rng)


def is_sequence(quantile: Any) -> bool:
    return np.iterable(quantile) and not isinstance(quantile, str)


@dataclass(frozen=True)
class QuantileSlopes(LAD):
    """`lad` as users call it: a sequence of quantiles gives `Quantiles`."""

    @classmethod
    def of(cls, **options: Any) -> Method:
        if is_sequence(options.get("quantile")):
            return Quantiles(checked_quantiles(options["quantile"]))
        return cls(**options)

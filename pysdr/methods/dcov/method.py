"""Directions of the greatest distance covariance with the response (Sheng and Yin 2016)."""

from dataclasses import dataclass

import numpy as np

from ... import checks
from ...numerics.arrays import Array
from ...numerics.linalg import leading, orthonormal
from ...sample.needs import Needs
from ...sample.rare import pilot_rows
from ...sample.sample import Sample, Source
from ...sample.scores import weighted_scores
from ..protocols import SLOW_REFIT_ROWS, VARIANTS, Deleted, Estimate, Method, MethodInfo, limit
from .covariance import DistanceCovariance, Maximum

# Our choices. Distances are rounded off within this many standard deviations of zero, which
# removes the small local maxima that their corners make. The published index is then approached.
_PILOT_ROUNDING = 0.5
_ROUNDINGS = {"default": (0.1,), "published": (0.1, 0.01, 0.001)}
# Rows are paired within blocks, which make about this many pairs but are never smaller than this.
_PAIRS = 2_000_000
_LEAST_BLOCK = 500
# Starts are compared on at most this many rows, after a short climb from each.
_PILOT_ROWS = 1_000
# The tolerances on the gradient, for that and for the last climb.
_TRIAL_TOLERANCE = 3e-3
_TOLERANCE = 1e-7
# Our limits, past which a fit would take many minutes.
_MOST_PUBLISHED_ROWS = 20_000
_MOST_PREDICTORS = 500


@dataclass(frozen=True, eq=False, kw_only=True)
class DCovEstimate(Estimate):
    method: DCov
    rows: Sample

    def refit(self, sample: Sample) -> Array:
        rows = sample.rows
        start = orthonormal(np.linalg.solve(rows.standard.whitening, self.basis))
        return rows.standard.whitening @ self.method.climb(rows, start).basis

    def leave_one_out(self) -> Deleted:
        """One Newton step, at the default's rounding: the corners have no useful curvature."""
        whitening = self.rows.standard.whitening
        q = np.linalg.solve(whitening, self.basis)
        deleted = self.method.covariance(self.rows).deleted(q, _ROUNDINGS["default"][0])
        return Deleted(whitening @ deleted, approximate=True)


@dataclass(frozen=True)
class DCov(Method):
    """Maximise the squared distance covariance of B'x with y, subject to Var(B'x) = I."""

    variant: str = "default"

    info = MethodInfo(
        "dcov",
        "distance covariance",
        Needs.RESPONSES | Needs.CLASSES | Needs.CLUSTERS,
        rule_rows=_PILOT_ROWS,
        refitted_rows=SLOW_REFIT_ROWS,
    )

    def __post_init__(self) -> None:
        checks.choice("variant", self.variant, VARIANTS)

    def prepare(self, source: Source) -> Source:
        limit(self, source.p, _MOST_PREDICTORS, "predictor columns", "Use method='lasso-sir'.")
        if self.variant == "published":
            remedy = "Use the default variant, which takes any number."
            limit(self, source.n, _MOST_PUBLISHED_ROWS, "rows as published", remedy)
        return source

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        if not d:
            return Estimate(basis=np.zeros((source.p, 0)))
        rows = source.rows
        found = self.climb(rows, self._best_start(rows, d))
        blocks = self._blocks(len(rows))
        paired = "all" if blocks == 1 else f"within {blocks:,} blocks"
        return DCovEstimate(
            basis=rows.standard.whitening @ found.basis,
            converged=found.converged,
            facts={"Pairs of rows": paired},
            method=self,
            rows=rows,
        )

    def covariance(self, rows: Sample) -> DistanceCovariance:
        n_blocks = self._blocks(len(rows))
        return DistanceCovariance.of(rows.z, _responses(rows), rows.classes, n_blocks)

    def climb(self, rows: Sample, start: Array) -> Maximum:
        """The local maximum from `start`, on the scale of z."""
        covariance = self.covariance(rows)
        for rounding in _ROUNDINGS[self.variant]:
            found = covariance.climb(start, rounding, _TOLERANCE)
            start = found.basis
        return found

    def _best_start(self, rows: Sample, d: int) -> Array:
        pilot = pilot_rows(rows.y[:, 0], rows.classes[0], _PILOT_ROWS)
        y = _responses(rows)[pilot]
        covariance = DistanceCovariance.of(rows.z[pilot], y, rows.classes, n_blocks=1)
        maxima = [covariance.climb(q, _PILOT_ROUNDING, _TRIAL_TOLERANCE) for q in _starts(rows, d)]
        return max(maxima, key=lambda maximum: maximum.value).basis

    def _blocks(self, n: int) -> int:
        if self.variant == "published":
            return 1
        return max(1, min(n**2 // (2 * _PAIRS), n // _LEAST_BLOCK))


def _responses(rows: Sample) -> Array:
    """(n, responses): class codes, and numbers in units of their standard deviation."""
    sd = rows.y.std(axis=0)
    return rows.y / np.where(np.equal(rows.classes, 0) & (sd > 0), sd, 1.0)


def _starts(rows: Sample, d: int) -> list[Array]:
    """For each k up to d: k directions in which y moves the mean of z, the rest its variance."""
    z = rows.z
    scores = weighted_scores(rows, z)
    means = z.T @ scores / len(z)
    second_moments = np.array([(z.T * score) @ z / len(z) for score in scores.T])
    by_mean = np.linalg.svd(means).U
    starts = []
    for k in range(min(d, scores.shape[1]) + 1):
        rest = by_mean[:, k:]
        remaining = rest.T @ second_moments @ rest
        by_variance = rest @ leading((remaining @ remaining).sum(axis=0))[1]
        starts.append(np.hstack([by_mean[:, :k], by_variance[:, : d - k]]))
    return starts

"""Several directions from the quantile slopes of several clusters, at one quantile or more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ...errors import SDRError
from ...numerics.arrays import BLOCK_VALUES, Array, blocks
from ...numerics.linalg import spanning_whitener, whiten
from ...progress import track
from ...sample.rare import pilot_rows
from ...sample.sample import Sample, Source
from ..protocols import Columns, Deleted, Detail, Estimate, Method, MethodInfo
from .cluster import CRITERION_ROWS, DIFFERENCE_STEP, ClusterLAD, clusters_found
from .partition import (
    Cluster,
    Space,
    cluster_columns,
    cluster_notes,
    covers,
    evidence,
    labels_of,
    lines_converged,
    sizes_of,
)
from .pooling import Pooled, by_share, subspace_by_precision
from .quantiles import DEFAULT_MAX_D, checked_quantiles, is_sequence, quantile_facts
from .slope import check_loss
lazy from .kmeans import kmeans
lazy from .quantile import quantile_fit

# The criterion for k is a cubic in the first so many indices, which has 35 coefficients.
_CRITERION_INDICES = 4


@dataclass(frozen=True, eq=False)
class Partition:
    """The clusters round some `centres`, with a slope in each for each quantile."""

    centres: Array
    by_quantile: list[list[Cluster]]

    @property
    def used(self) -> list[Cluster]:
        return [one for clusters in self.by_quantile for one in clusters if one.line]

    @property
    def clusters(self) -> list[Cluster]:
        """Each cluster once, as used if it is at any quantile."""
        alike = zip(*self.by_quantile, strict=True)
        return [next((one for one in own if one.line), own[0]) for own in alike]

    @property
    def slopes(self) -> Array:
        return np.array([one.slope for one in self.used])

    def gives(self, d: int) -> bool:
        return covers(self.used) and np.linalg.matrix_rank(self.slopes) >= d


@dataclass(frozen=True)
class ClusterQuantiles(Method):
    """`cluster-lad` with the slopes of every cluster and quantile pooled into d directions."""

    quantile: tuple[float, ...]
    k: int | None = None
    variant: str = "default"

    def __post_init__(self) -> None:
        ClusterLAD(k=self.k, variant=self.variant)  # It checks them.

    @property
    def info(self) -> MethodInfo:
        return replace(ClusterLAD.info, default_max_d=DEFAULT_MAX_D)

    @property
    def singles(self) -> list[ClusterLAD]:
        return [ClusterLAD(quantile=tau, k=self.k, variant=self.variant) for tau in self.quantile]

    def max_d(self, source: Source) -> int:
        single = self.singles[0]
        return min(source.p, len(self.quantile) * single.tried(source.rows)[-1])

    def partition(self, rows: Sample, points: Array, centres: Array) -> Partition:
        return Partition(centres, [one.clusters(rows, points, centres) for one in self.singles])

    def pool(self, rows: Sample, used: list[Cluster], slopes: Array, d: int) -> Pooled:
        """Bases on the scale of x, from stacks (..., slopes, p) of those on z."""
        whitening = rows.standard.whitening
        if self.variant == "published":
            return by_share(slopes @ whitening.T, sizes_of(used), d)
        return subspace_by_precision(slopes, *evidence(used), d).mapped(whitening)

    def _candidates(self, rows: Sample, space: Space, seed: int) -> dict[int, Partition]:
        points = space(rows.x)
        return {
            k: self.partition(rows, points, kmeans(points, k, np.random.default_rng([seed, k])))
            for k in track(self.singles[0].tried(rows), "Clustering")
        }

    def _bases(self, rows: Sample, candidates: dict[int, Partition], d: int) -> dict[int, Pooled]:
        bases = {
            k: self.pool(rows, one.used, one.slopes, d)
            for k, one in candidates.items()
            if one.gives(d)
        }
        if not bases:
            raise self.too_few(d)
        return bases

    def too_few(self, d: int) -> SDRError:
        return SDRError(
            f"Too few clusters give a slope for {d} direction{'s' * (d > 1)}: they are too small, "
            "or the response is tied in them. Use a smaller d, another k or other quantiles."
        )

    def _criterion(self, rows: Sample, basis: Array) -> float:
        """The mean check loss, over the quantiles, of a cubic in the indices."""
        some = pilot_rows(rows.y[:, 0], rows.classes[0], CRITERION_ROWS)
        t = whiten((rows.x[some] - rows.location[0]) @ basis[:, :_CRITERION_INDICES])[0]
        factors = np.column_stack([np.ones(len(t)), t])
        triples = list(combinations_with_replacement(range(factors.shape[1]), 3))[1:]
        terms = factors[:, triples].prod(axis=-1)
        terms -= terms.mean(axis=0)
        terms = terms @ spanning_whitener(terms.T @ terms, len(terms))
        losses = []
        for tau in self.quantile:
            residuals = quantile_fit(terms, rows.y[some, 0], tau).residuals
            losses.append(check_loss(residuals, tau))
        return float(np.mean(losses))

    def basis(self, source: Source, d: int, seed: int) -> Array:
        if self.k is None:
            return self.fit(source, d, seed).basis
        rows = source.rows
        candidates = self._candidates(rows, self.singles[0].space(rows), seed)
        (pooled,) = self._bases(rows, candidates, max(d, 1)).values()
        return pooled.basis[:, :d]

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        rows = source.rows
        single = self.singles[0]
        space = single.space(rows)
        candidates = self._candidates(rows, space, seed)
        bases = self._bases(rows, candidates, max(d, 1))
        losses = {k: self._criterion(rows, pooled.basis) for k, pooled in bases.items()}
        k = min(losses, key=lambda k: np.float32(losses[k]))
        clusters = candidates[k].clusters
        criterion = {"k": list(losses), "criterion": list(losses.values())}
        criterion["chosen"] = [one == k for one in losses]
        return ClusterQuantilesEstimate(
            basis=bases[k].basis[:, :d],
            converged=bases[k].converged and lines_converged(candidates[k].used),
            tuned=replace(self, k=k),
            facts=quantile_facts(self.quantile)
            | single.cluster_facts(k, len(space.columns), rows.p),
            notes=cluster_notes(clusters),
            details={
                "criterion": Detail("Criterion: check loss of a cubic in the indices", criterion),
                "sizes": Detail("Clusters", cluster_columns(clusters)),
            },
            by_row={"cluster": labels_of(clusters)},
            method=self,
            rows=rows,
            space=space,
            centres=candidates[k].centres,
        )

    def permuted_terms(
        self,
        source: Source,
        hypotheses: Sequence[Array],
        n_resamples: int,
        rng: np.random.Generator,
    ) -> Columns:
        d = min(len(self.quantile), source.p, 2)
        k = self.k or clusters_found(self.fit(source, d, 0))
        scores = [one.scores for one in self.singles]
        single = replace(self.singles[0], k=k)
        return single.permuted_slopes(source.rows, hypotheses, scores, n_resamples, rng)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterQuantilesEstimate(Estimate):
    """Refits and deletions keep the `centres`, which lie in `space`."""

    method: ClusterQuantiles
    rows: Sample
    space: Space
    centres: Array

    def refit(self, sample: Sample) -> Array:
        rows = sample.rows
        partition = self.method.partition(rows, self.space(rows.x), self.centres)
        if not partition.gives(self.d):
            raise self.method.too_few(self.d)
        return self.method.pool(rows, partition.used, partition.slopes, self.d).basis

    def leave_one_out(self) -> Deleted:
        """A deletion moves its own cluster's slopes exactly, and the pooling to first order."""
        rows = self.rows
        partition = self.method.partition(rows, self.space(rows.x), self.centres)
        used = partition.used
        slopes = partition.slopes
        left_inverse = np.linalg.solve(
            self.basis.T @ rows.standard.covariance @ self.basis,
            self.basis.T @ rows.standard.covariance,
        )
        bases = np.tile(self.basis, (len(rows), 1, 1))
        for c, cluster in enumerate(track(used, "Deleting")):
            assert cluster.line
            step = DIFFERENCE_STEP * np.linalg.norm(slopes[c])
            moved = np.tile(slopes, (rows.p, 1, 1))
            moved[:, c] += step * np.eye(rows.p)
            batches = blocks(rows.p, BLOCK_VALUES // self.basis.size**2)
            pooled = np.concatenate(
                [self.method.pool(rows, used, moved[some], self.d).basis for some in batches]
            )
            jacobian = (pooled @ np.linalg.inv(left_inverse @ pooled) - self.basis) / step
            changes = cluster.line.deletions() @ cluster.whitening.T
            bases[cluster.members] += np.tensordot(changes, jacobian, 1)
        return Deleted(bases, approximate=True)


@dataclass(frozen=True)
class ClusterQuantileSlopes(ClusterLAD):
    """`cluster-lad` as users call it: a sequence, or d above 1, gives `ClusterQuantiles`."""

    @classmethod
    def of(cls, **options: Any) -> Method:
        if is_sequence(options.get("quantile")):
            return ClusterQuantiles(checked_quantiles(options.pop("quantile")), **options)
        return cls(**options)

    @property
    def _pooled(self) -> ClusterQuantiles:
        return ClusterQuantiles((self.tau,), self.k, self.variant)

    def max_d(self, source: Source) -> int:
        return self._pooled.max_d(source)

    def basis(self, source: Source, d: int, seed: int) -> Array:
        return self._pooled.basis(source, d, seed) if d > 1 else super().basis(source, d, seed)

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        return self._pooled.fit(source, d, seed) if d > 1 else super().fit(source, d, seed)

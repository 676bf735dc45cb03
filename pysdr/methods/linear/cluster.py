"""Cluster-based OLS and LAD (Yang 2016, chapter 3): a slope in each cluster, then one direction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ... import checks
from ...errors import SDRError
from ...numerics.arrays import Array
from ...numerics.linalg import spanning_whitener
from ...numerics.robust import median
from ...progress import track
from ...sample.needs import Needs
from ...sample.rare import pilot_rows
from ...sample.sample import NUMERIC, PRODUCT, Sample, Source
from ..protocols import VARIANTS, Columns, Deleted, Detail, Estimate, MethodInfo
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
from .pooling import Pooled, by_precision, by_share
from .slope import LAD, OLS, SingleIndex, check_loss, is_flat
from .term_tests import Scores
lazy from .kmeans import kmeans, nearest_centre
lazy from .local_lines import local_residuals

# Our choices. The criterion tries these multiples of sd n^-0.2, the usual rate for a local line,
# on at most `CRITERION_ROWS` rows.
BANDWIDTHS = (0.25, 0.5, 1.0)
_BANDWIDTH_RATE = -0.2
CRITERION_ROWS = 3_000
# The index is rounded to so many decimals. A MAD under this share of the mean loss counts as zero.
_INDEX_DECIMALS = 10
_NEGLIGIBLE = 1e-6
# Our choice: up to this many rows, influence is found by refitting, in about a second.
_REFITTED_ROWS = 500
# Our limits on k: the largest that the criterion tries, and the largest that can be given.
_MOST_TRIED = 8
_MOST_CLUSTERS = 500
# A cluster with fewer rows is pooled afresh for each deletion, and a larger one to first order.
_REPOOLED_ROWS = 300
# The step of a forward difference, as a share of the slope's length.
DIFFERENCE_STEP = 1e-3


@dataclass(frozen=True)
class Clustered(SingleIndex):
    """The default clusters the standardised continuous columns, and pools by precision."""

    k: int | None = None
    variant: str = "default"

    def __post_init__(self) -> None:
        checks.choice("variant", self.variant, VARIANTS)
        if self.k is not None:
            checks.integer("k", self.k, 1, _MOST_CLUSTERS)

    @property
    def published(self) -> bool:
        return self.variant == "published"

    def space(self, rows: Sample) -> Space:
        mean, sd = rows.location
        if self.published:
            return Space(np.arange(rows.p), mean, np.full(rows.p, sd.max()))
        x = rows.x
        continuous = ((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0)
        columns = np.flatnonzero(continuous & (rows.roles <= NUMERIC) & (rows.roles != PRODUCT))
        return Space(columns, mean[columns], sd[columns])

    def tried(self, rows: Sample) -> range:
        """The numbers of clusters to choose from."""
        if self.k:
            return range(min(self.k, len(rows)), min(self.k, len(rows)) + 1)
        most = min(_MOST_TRIED, max(len(rows) // (rows.p + 2), 1))
        return range(1, most + 1 if len(self.space(rows).columns) else 2)

    def _cluster(self, rows: Sample, members: Array) -> Cluster:
        z = rows.z.take(members, axis=0)
        y = rows.y[members, 0]
        z -= np.ones(len(z)) @ z / max(len(z), 1)
        gram = z.T @ z
        whitening = spanning_whitener(gram, len(z))
        rank = whitening.shape[1]
        if len(z) < rank + 2 or not rank:
            return Cluster(members, "too small" if rank else "one point", gram, whitening)
        if self.published and rank < rows.p:
            return Cluster(members, "singular", gram, whitening)
        line = self.line(z @ whitening, y)
        if is_flat(line.slope, y):
            return Cluster(members, "flat", gram, whitening)
        return Cluster(members, "used" if rank == rows.p else "used in part", gram, whitening, line)

    def clusters(self, rows: Sample, points: Array, centres: Array) -> list[Cluster]:
        labels = nearest_centre(points, centres)
        return [self._cluster(rows, np.flatnonzero(labels == c)) for c in range(len(centres))]

    def pool(self, rows: Sample, used: list[Cluster], slopes: Array) -> Pooled:
        """Directions on the scale of x, from stacks (..., clusters, p) of slopes on z."""
        whitening = rows.standard.whitening
        if self.published:
            return by_share(slopes @ whitening.T, sizes_of(used), 1)
        return by_precision(slopes, *evidence(used)).mapped(whitening)

    def direction(self, rows: Sample, clusters: list[Cluster]) -> Pooled | None:
        used = [one for one in clusters if one.line]
        if not covers(used):
            return None
        return self.pool(rows, used, np.array([one.slope for one in used]))

    def _criterion(self, rows: Sample, direction: Array) -> tuple[float, float, float]:
        """(3.3) at its best bandwidth, the mean check loss that breaks ties, and the width."""
        some = pilot_rows(rows.y[:, 0], rows.classes[0], CRITERION_ROWS)
        t = (rows.x[some] - rows.location[0]) @ direction
        y = rows.y[some, 0]
        found = []
        # A fixed scale, sign and rounding make ties in t independent of the units.
        t = np.round(t / t.std() * np.sign(t[np.abs(t).argmax()]), _INDEX_DECIMALS)
        widths = [factor * len(t) ** _BANDWIDTH_RATE for factor in BANDWIDTHS]
        each = local_residuals(t, y, widths, self.tau)
        for factor, residuals in zip(BANDWIDTHS, each, strict=True):
            loss = check_loss(residuals, self.tau)
            mad = median(np.abs(residuals - median(residuals)))
            criterion = mad if self.tau == 0.5 else loss
            found.append((criterion if criterion > _NEGLIGIBLE * loss else 0.0, loss, factor))
        return min(found, key=_ranking)

    def _candidates(
        self, rows: Sample, space: Space, seed: int
    ) -> dict[int, tuple[Pooled, Array, list[Cluster]]]:
        """For each k that gives a direction: that, the centres and the clusters."""
        points = space(rows.x)
        fits = {}
        for k in track(self.tried(rows), "Clustering"):
            centres = kmeans(points, k, np.random.default_rng([seed, k]))
            clusters = self.clusters(rows, points, centres)
            if (direction := self.direction(rows, clusters)) is not None:
                fits[k] = direction, centres, clusters
        if not fits:
            raise self.no_clusters(clusters)
        return fits

    def basis(self, source: Source, d: int, seed: int) -> Array:
        if self.k is None:
            return self.fit(source, d, seed).basis
        candidates = self._candidates(source.rows, self.space(source.rows), seed)
        ((direction, _, _),) = candidates.values()
        return direction.basis

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        rows = source.rows
        space = self.space(rows)
        fits = self._candidates(rows, space, seed)
        scores = {k: self._criterion(rows, fits[k][0].basis[:, 0]) for k in fits}
        k = min(scores, key=lambda k: _ranking(scores[k]))
        direction, centres, clusters = fits[k]
        return ClusterEstimate(
            basis=direction.basis[:, :d],
            converged=direction.converged and lines_converged(clusters),
            tuned=replace(self, k=len(centres)),
            facts=self.facts | self.cluster_facts(k, len(space.columns), rows.p),
            notes=cluster_notes(clusters),
            details={
                "criterion": self._criterion_table(scores, k),
                "clusters": _table(rows, clusters),
            },
            by_row={"cluster": labels_of(clusters)},
            method=self,
            source=source,
            space=space,
            centres=centres,
        )

    def permuted_slopes(
        self,
        rows: Sample,
        hypotheses: Sequence[Array],
        scores: Sequence[Scores],
        n_resamples: int,
        rng: np.random.Generator,
    ) -> Columns:
        """The column `k` says how many clusters were sought."""
        k = self.k or clusters_found(self.fit(rows, 1, 0))
        fixed = replace(self, k=k)
        found = SingleIndex.permuted_slopes(fixed, rows, hypotheses, scores, n_resamples, rng)
        return found | {"k": [k] * len(hypotheses)}

    def labels_without(self, rows: Sample, columns: Array) -> Array:
        """Clusters that were cut along a tested column would make it nonlinear in the others."""
        space = self.space(rows)
        points = space(rows.x)[:, ~np.isin(space.columns, columns)]
        k = self.tried(rows)[-1] if points.size else 1
        return nearest_centre(points, kmeans(points, k, np.random.default_rng([0, k])))

    def no_clusters(self, clusters: list[Cluster]) -> SDRError:
        causes = sorted({one.status for one in clusters})
        if causes == ["flat"]:
            return self.no_slope()
        if self.k is None:
            return SDRError("No number of clusters gives a slope. Use method='dr'.")
        remedy = "Give a smaller k, or leave it out."
        if self.published:
            remedy += " You can also use variant='default'."
        return SDRError(
            f"With k={self.k}, too few clusters give a slope (they are: {', '.join(causes)}). "
            f"{remedy}"
        )

    def cluster_facts(self, k: int, columns: int, p: int) -> dict[str, str]:
        where = f"standardised continuous columns ({columns} of {p}); slopes pooled by precision"
        if self.published:
            where = "raw columns; unit slopes pooled by cluster size"
        how = "as given" if self.k else "chosen by the least criterion"
        return {"Variant": f"{self.variant}: k-means on the {where}", "Clusters": f"k = {k}, {how}"}

    def _criterion_table(self, scores: dict[int, tuple[float, float, float]], k: int) -> Detail:
        values, _, factors = zip(*scores.values(), strict=True)
        what = "MAD" if self.tau == 0.5 else "mean check loss"
        return Detail(
            f"Criterion: {what} of leave-one-out local linear residuals (bandwidth in sd / n^0.2)",
            {
                "k": list(scores),
                "criterion": values,
                "bandwidth": factors,
                "chosen": np.equal(list(scores), k),
            },
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterEstimate(Estimate):
    """Refits and deletions keep the `centres`, which lie in `space`."""

    method: Clustered
    source: Source
    space: Space
    centres: Array

    def refit(self, sample: Sample) -> Array:
        rows = sample.rows
        clusters = self.method.clusters(rows, self.space(rows.x), self.centres)
        direction = self.method.direction(rows, clusters)
        if direction is None:
            raise self.method.no_clusters(clusters)
        return direction.basis

    def leave_one_out(self) -> Deleted:
        """A deletion moves its own cluster's slope exactly, and the pooling to first order."""
        rows = self.source.rows
        direction = self.basis[:, 0]
        clusters = self.method.clusters(rows, self.space(rows.x), self.centres)
        used = [one for one in clusters if one.line]
        slopes = np.array([one.slope for one in used])

        def pooled_with(c: int, changes: Array) -> Array:
            """The direction after each of `changes` to the slope of cluster c."""
            moved = np.tile(slopes, (len(changes), 1, 1))
            moved[:, c] += changes
            pooled = self.method.pool(rows, used, moved).basis[..., 0]
            return pooled * np.sign(pooled @ rows.standard.covariance @ direction)[:, None]

        bases = np.tile(direction, (len(rows), 1))
        for c, cluster in enumerate(used):
            assert cluster.line
            changes = cluster.line.deletions() @ cluster.whitening.T
            if not self.method.published:
                whitened = np.linalg.solve(rows.standard.whitening, direction)
                changes += _lost_precision(cluster, rows.z, whitened)
            if len(changes) < _REPOOLED_ROWS:
                bases[cluster.members] = pooled_with(c, changes)
            else:
                step = DIFFERENCE_STEP * np.linalg.norm(slopes[c])
                jacobian = (pooled_with(c, step * np.eye(rows.p)) - direction) / step
                bases[cluster.members] = direction + changes @ jacobian
        return Deleted(bases[..., None], approximate=True)


def clusters_found(estimate: Estimate) -> int:
    return int(estimate.by_row["cluster"].max())


def _lost_precision(cluster: Cluster, z: Array, v: Array) -> Array:
    """The change of slope that does to the pooled `v` what each row's share of the weight does."""
    z = z[cluster.members] - z[cluster.members].mean(axis=0)
    length = (v @ cluster.gram @ cluster.slope) / (v @ cluster.gram @ v + 1e-300)
    misfit = cluster.slope - length * v
    return -(z @ misfit)[:, None] * z @ cluster.whitening @ cluster.whitening.T / len(z)


def _ranking(score: tuple[float, float, float]) -> tuple[np.float32, ...]:
    """In single precision, so that rounding decides nothing."""
    return np.float32(score[0]), np.float32(score[1])


def _table(rows: Sample, clusters: list[Cluster]) -> Detail:
    slopes = rows.standard.whitening @ np.array([one.slope for one in clusters]).T
    return Detail("Clusters and their directions", cluster_columns(clusters), slopes)


def _info(name: str, title: str) -> MethodInfo:
    return MethodInfo(name, title, Needs.CLUSTERS, default_max_d=1, refitted_rows=_REFITTED_ROWS)


@dataclass(frozen=True)
class ClusterOLS(Clustered, OLS):
    info = _info("cluster-ols", "cluster-based least squares")


@dataclass(frozen=True)
class ClusterLAD(Clustered, LAD):
    info = _info("cluster-lad", "cluster-based least absolute deviations")

    def __post_init__(self) -> None:
        Clustered.__post_init__(self)
        LAD.__post_init__(self)

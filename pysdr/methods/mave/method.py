"""OPG and MAVE, for the mean (Xia et al. 2002) or the whole distribution (Xia 2007)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ... import checks
from ...numerics.arrays import Array, spaced
from ...numerics.linalg import orthonormal
from ...sample.needs import Needs
from ...sample.rare import pilot_rows
from ...sample.sample import Sample, Source
from ...sample.scores import distribution_scores, mean_scores, weighted_scores
from ..protocols import SLOW_REFIT_ROWS, Deleted, Estimate, Method, MethodInfo, limit
from .iteration import ANCHORS, START_ROWS, iterate, local_regressions, shrinking_opg
from .local import Local

# Each anchor has a p x p local covariance, and a kernel in more dimensions holds too few rows.
_MOST_PREDICTORS = 100
_MOST_DIRECTIONS = 10
# Our tolerances for a step of the subspace. A fit's is over n^0.75, so that it shrinks faster than
# the sampling error. A refit's is over n, well below what one row moves the basis.
_FIT_TOLERANCE = 0.01
_FIT_RATE = 0.75
_REFIT_TOLERANCE = 0.003
# The fits of a path only rank the values of d, so a few loose steps will do.
_PATH_TOLERANCE = 0.02
_PATH_STEPS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class SmoothingEstimate(Estimate):
    """Refits and deletions keep the `anchors`, which are on the scale of the predictors."""

    method: Smoothing
    source: Source
    anchors: Array

    def _local(self, rows: Sample) -> tuple[Local, Array]:
        """The regressions of `rows` round the anchors, and the basis on the scale of their z."""
        q = orthonormal(np.linalg.solve(rows.standard.whitening, self.basis))
        anchors = rows.standard.whiten(self.anchors, rows.labels) if len(rows) >= ANCHORS else None
        return local_regressions(rows.z, self.method.responses(rows), q, anchors), q

    def refit(self, sample: Sample) -> Array:
        local, q = self._local(sample.rows)
        found = iterate(local, q, self.method.joint, _REFIT_TOLERANCE / sample.n)
        return sample.standard.whitening @ found.basis

    def leave_one_out(self) -> Deleted:
        rows = self.source.rows
        local, q = self._local(rows)
        return Deleted(
            rows.standard.whitening @ local.profile(q).deleted(self.method.joint), approximate=True
        )


@dataclass(frozen=True)
class Smoothing(Method):
    """`target` is "mean" or "distribution". The mean of a categorical response is its shares."""

    target: str = "mean"

    joint: ClassVar[bool]
    """Whether the last steps minimise the sum of squares over all anchors together."""

    def __post_init__(self) -> None:
        checks.choice("target", self.target, ("mean", "distribution"))

    def prepare(self, source: Source) -> Source:
        remedy = "Use method='dr' or 'lasso-sir'."
        limit(self, source.p, _MOST_PREDICTORS, "predictor columns", remedy)
        return source

    def max_d(self, source: Source) -> int:
        return min(source.p, _MOST_DIRECTIONS)

    def targets(self, rows: Sample, z: Array) -> Array:
        return mean_scores(rows, z) if self.target == "mean" else weighted_scores(rows, z)

    def responses(self, rows: Sample) -> Array:
        """(n, k): the functions of y that the local regressions fit."""
        if self.target == "mean" or rows.classes[0]:
            return self.targets(rows, rows.z)
        return distribution_scores(rows.y[:, 0])

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        facts = {"Target": f"the {self.target} of the response"}
        if not d:
            return Estimate(basis=np.zeros((source.p, 0)), facts=facts)
        rows = source.rows
        responses = self.responses(rows)
        start = _start(rows, responses, d)
        local = local_regressions(rows.z, responses, start)
        found = iterate(local, start, self.joint, _FIT_TOLERANCE / len(rows) ** _FIT_RATE)
        ending = "converged" if found.converged else "did not converge"
        facts["Search"] = f"{ending} in {found.steps} steps, round {len(local.anchors)} anchor rows"
        return SmoothingEstimate(
            basis=rows.standard.whitening @ found.basis,
            converged=found.converged,
            facts=facts,
            method=self,
            source=source,
            anchors=rows.x[spaced(len(rows), ANCHORS)],
        )

    def path(self, source: Source, most: int, seed: int) -> list[Array]:
        """Drop the weakest direction, and take a few steps, over and over."""
        rows = source.rows
        responses = self.responses(rows)
        q = _start(rows, responses, most)
        bases = []
        for d in range(most, 0, -1):
            local = local_regressions(rows.z, responses, q[:, :d])
            q = iterate(local, q[:, :d], self.joint, _PATH_TOLERANCE, _PATH_STEPS).basis
            bases.append(rows.standard.whitening @ q)
        return bases[::-1]


def _start(rows: Sample, responses: Array, d: int) -> Array:
    pilot = pilot_rows(rows.y[:, 0], rows.classes[0], START_ROWS)
    return shrinking_opg(rows.z, responses, d, pilot)


def _info(name: str, title: str) -> MethodInfo:
    accepts = Needs.CLASSES | Needs.CLUSTERS
    return MethodInfo(name, title, accepts, rule_rows=START_ROWS, refitted_rows=SLOW_REFIT_ROWS)


@dataclass(frozen=True)
class OPG(Smoothing):
    info = _info("opg", "outer product of gradients")
    joint = False


@dataclass(frozen=True)
class MAVE(Smoothing):
    info = _info("mave", "minimum average variance estimation")
    joint = True

"""Clusters of rows, each with its slope: what the cluster methods pool and report."""

from dataclasses import dataclass

import numpy as np

from ...numerics.arrays import Array
from ..protocols import Columns
from .slope import Line

# A direction varies in no cluster if its whitened sum of squares is less than this.
_LEAST_SQUARES = 1e-9


@dataclass(frozen=True, eq=False)
class Space:
    """Where distances are measured: (x - centre) / scale, in some of the columns."""

    columns: Array
    centre: Array
    scale: Array

    def __call__(self, x: Array) -> Array:
        return np.ascontiguousarray((x[:, self.columns] - self.centre) / self.scale)


@dataclass(frozen=True, eq=False)
class Cluster:
    """`whitening` turns the slope of `line` into one on the whitened predictors."""

    members: Array
    status: str
    gram: Array
    whitening: Array
    line: Line | None = None

    @property
    def slope(self) -> Array:
        return self.whitening @ self.line.slope if self.line else np.full(len(self.gram), np.nan)


def covers(used: list[Cluster]) -> bool:
    """Whether every direction varies in some cluster that gives a slope."""
    if not used:
        return False
    return np.linalg.eigvalsh(np.sum([one.gram for one in used], axis=0))[0] >= _LEAST_SQUARES


def sizes_of(clusters: list[Cluster]) -> Array:
    return np.array([len(one.members) for one in clusters])


def evidence(used: list[Cluster]) -> tuple[Array, Array, Array]:
    """What sets the slopes' precisions: the Gram matrices, and the residuals' scales and df."""
    grams = np.array([one.gram for one in used])
    scales = np.array([one.line.scale for one in used if one.line])
    df = sizes_of(used) - [one.whitening.shape[1] + 1 for one in used]
    return grams, scales, df


def lines_converged(clusters: list[Cluster]) -> bool:
    return all(one.line.converged for one in clusters if one.line)


def cluster_columns(clusters: list[Cluster]) -> Columns:
    return {
        "cluster": range(1, len(clusters) + 1),
        "size": sizes_of(clusters).tolist(),
        "status": [one.status for one in clusters],
    }


def labels_of(clusters: list[Cluster]) -> Array:
    """The cluster of each row, from 1."""
    labels = np.empty(sum(len(one.members) for one in clusters), int)
    for c, cluster in enumerate(clusters):
        labels[cluster.members] = c + 1
    return labels


def cluster_notes(clusters: list[Cluster]) -> tuple[str, ...]:
    left = sum(len(one.members) for one in clusters if not one.line)
    notes = (
        [f"{left:,} rows lie in clusters that give no slope, and were left out."] if left else []
    )
    if any(one.status == "used in part" for one in clusters):
        notes.append(
            "In a cluster used in part, some predictors are constant or aliased. It counts only "
            "for those that vary in it."
        )
    return tuple(notes)

"""The weighted distance of the slice means from a matrix of low rank, which IRE minimises."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...errors import SDRError
from ...numerics.arrays import BLOCK_VALUES, Array
from ...numerics.linalg import complement, independent, orthonormal, varies
from ...sample.sample import Sample, Source
from ...sample.slicing import members

# How fast excess kurtosis shrinks gamma: our addition to the published tests.
_SHRINKAGE_RATE = 20
# Excess kurtosis counts only beyond this multiple of p / sqrt(n), an allowance for its noise.
_KURTOSIS_NOISE = 3
# Gamma is singular if its least eigenvalue is under this share of its largest.
_SINGULAR = 1e-10
# Alternating least squares ends after so many steps, or once one adds this share to the fit.
MOST_STEPS = 2_000
_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class Discrepancy:
    """`zeta` (p, k) holds contrasts of the slice means of z; `gamma` is n times its covariance."""

    zeta: Array
    gamma: Array

    @classmethod
    def of(cls, source: Source, basis: Array | None = None) -> Discrepancy:
        """With an orthonormal `basis`, gamma takes the slice means to lie in its span."""

        def sums(part: Sample) -> list[Array]:
            total = np.zeros((zeta.size, zeta.size))
            for piece in part.chunks(BLOCK_VALUES // zeta.shape[1]):
                rows = _contributions(source, piece, basis) * np.sqrt(piece.counts)[:, None]
                total += rows.T @ rows
            return [total]

        zeta = _contrasts(source)[1]
        return cls(zeta, source.total(sums)[0] / source.total_weight)

    def shrunk(self, source: Source, basis: Array | None = None) -> Discrepancy:
        """Along heavy-tailed directions of z, shrink gamma toward its value under independence.

        There a slice may hold none of the rare or large values, and then seems to have no variance.
        """
        p, k = self.zeta.shape
        z = source.rows.z
        excess, axes = np.linalg.eigh((z.T * np.vecdot(z, z)) @ z / len(z) - (p + 2) * np.eye(p))
        clear_excess = np.maximum(excess - _KURTOSIS_NOISE * p / len(z) ** 0.5, 0)
        retained = 1 / (1 + _SHRINKAGE_RATE * (k + 1) / len(z) * clear_excess)
        fitted = self.zeta if basis is None else basis.T @ self.zeta
        keep = np.kron(axes * np.sqrt(retained) @ axes.T, np.eye(k))
        prior = np.kron(axes * (1 - retained) @ axes.T, np.eye(k) - fitted.T @ fitted)
        return Discrepancy(self.zeta, keep @ self.gamma @ keep + prior)

    @cached_property
    def weight(self) -> Array:
        """The inverse of `gamma`, as (p, k, p, k)."""
        values, vectors = np.linalg.eigh(self.gamma)
        if values[0] < _SINGULAR * values[-1]:
            raise SDRError(
                "method='ire' cannot weigh the slice means, because their covariance is singular. "
                "Rare levels or too many slices cause this. Use fewer slices, or method='sir'."
            )
        return ((vectors / values) @ vectors.T).reshape(*self.zeta.shape, *self.zeta.shape)

    @cached_property
    def weighted_zeta(self) -> Array:
        return np.tensordot(self.weight, self.zeta)

    def minimise(self, d: int, space: Array | None = None) -> Minimum:
        """The least discrepancy from B C, with B (p, d) inside `space`."""
        space = np.eye(len(self.zeta)) if space is None else space
        at_zero = float((self.weighted_zeta * self.zeta).sum())
        if not d:
            return Minimum(at_zero, space[:, :0], self.zeta[:0], True)
        weight = np.einsum("pa,pkql,qb->akbl", space, self.weight, space, optimize=True)
        # Start from the leading singular vectors of zeta, with each of the next few swapped in.
        axes = np.linalg.svd(space.T @ self.zeta, full_matrices=False).U
        starts = [[*range(d - 1), last] for last in range(d - 1, min(d + 2, axes.shape[1]))]
        if 1 < d < axes.shape[1]:
            starts.append([*range(1, d + 1)])
        runs = [_alternate(weight, space.T @ self.weighted_zeta, axes[:, one]) for one in starts]
        # Single precision keeps rounding from choosing among equal minima.
        best = min(runs, key=lambda run: np.float32(run.value))
        return Minimum(max(at_zero + best.value, 0.0), space @ best.b, best.c, best.converged)


@dataclass(frozen=True, eq=False)
class Group:
    """The `members` of `Source.rows` in one group, as a `source` that is whitened by itself.

    `pooling` takes a slope on its z to one on the pooled z. `contrasts` are its columns of zeta.
    """

    source: Source
    members: Array | slice
    share: float
    pooling: Array
    contrasts: slice

    def own(self, basis: Array) -> Array:
        """An orthonormal basis of the same subspace, for this group's z."""
        return np.linalg.qr(np.linalg.solve(self.pooling, basis)).Q

    def contributions(self, part: Sample, basis: Array | None, k: int) -> Array:
        """(rows, p k): what each of some of its rows adds to the whole of zeta."""
        own = _contributions(self.source, part, None if basis is None else self.own(basis))
        whole = np.zeros((len(part), part.p, k))
        whole[..., self.contrasts] = self.pooling @ own.reshape(len(part), part.p, -1)
        return whole.reshape(len(part), -1) / np.sqrt(self.share)


@dataclass(frozen=True, eq=False)
class Groups:
    """The discrepancy is a sum over groups, which share B and have each their own C."""

    groups: list[Group]

    @classmethod
    def of(cls, source: Source) -> Groups:
        if source.n_groups == 1:
            contrasts = slice(0, len(source.slice_groups) - 1)
            return cls([Group(source, slice(None), 1.0, np.eye(source.p), contrasts)])
        rows = source.rows
        groups = []
        start = 0
        for positions in members(rows.slice_groups[rows.labels]):
            own = replace(rows.pick(positions), groups=None)
            k = len(own.slice_groups) - 1
            if not k:
                continue
            if own.n < own.p * k + 2 or not _spans(own):
                raise SDRError(
                    f"method='ire' fits each group by itself, but one of {own.n:,} rows is too "
                    "small, or has a predictor that is constant or aliased in it. Use fewer "
                    "slices, merge groups, or use method='sir'."
                )
            share = own.total_weight / rows.total_weight
            pooling = np.linalg.solve(source.standard.whitening, own.standard.whitening)
            groups.append(Group(own, positions, share, pooling, slice(start, start + k)))
            start += k
        return cls(groups)

    def discrepancy(self, basis: Array | None = None, shrink: bool = False) -> Discrepancy:
        """As `Discrepancy.of` and, if asked, `shrunk`, with the groups' columns side by side."""
        p = len(self.groups[0].pooling)
        k = self.groups[-1].contrasts.stop
        zeta = np.empty((p, k))
        gamma = np.zeros((p, k, p, k))
        for group in self.groups:
            own_basis = None if basis is None else group.own(basis)
            own = Discrepancy.of(group.source, own_basis)
            if shrink:
                own = own.shrunk(group.source, own_basis)
            zeta[:, group.contrasts] = np.sqrt(group.share) * group.pooling @ own.zeta
            pooling = np.kron(group.pooling, np.eye(own.zeta.shape[1]))
            block = (pooling @ own.gamma @ pooling.T).reshape(own.zeta.shape * 2)
            gamma[:, group.contrasts, :, group.contrasts] = block
        return Discrepancy(zeta, gamma.reshape(p * k, p * k))

    def weighted_for(self, d: int) -> Discrepancy:
        """Weighted for d directions, from a first fit with weights that assume none."""
        return self.discrepancy(self.discrepancy().minimise(d).b)


def _spans(rows: Sample) -> bool:
    """Whether no predictor is constant or aliased in these rows."""
    mean, sd = rows.location
    return bool(varies(sd**2, mean).all() and independent(rows.standard.covariance).all())


class Minimum(NamedTuple):
    """The discrepancy `value` from B C."""

    value: float
    b: Array
    c: Array
    converged: bool


def _other_factor(weight: Array, weighted_zeta: Array, held: Array) -> tuple[Array, float]:
    """With the factor on the first axis `held`: the best other one, and the gain in fit."""
    p, k = weighted_zeta.shape
    d = held.shape[1]
    normal = held.T @ (held.T @ weight.reshape(p, -1)).reshape(d * k, p, k)
    right_side = (held.T @ weighted_zeta).ravel()
    solved = np.linalg.solve(normal.reshape(d * k, d * k), right_side)
    return solved.reshape(d, k), float(solved @ right_side)


def _alternate(weight: Array, weighted_zeta: Array, b: Array) -> Minimum:
    """Alternating least squares from `b`. The value is measured from that at B C = 0."""
    transposed = np.ascontiguousarray(weight.transpose(1, 0, 3, 2))
    before = 0.0
    for _ in range(MOST_STEPS):
        c, gain = _other_factor(weight, weighted_zeta, b)
        if gain - before <= _TOLERANCE * gain:
            return Minimum(-gain, b, c, True)
        b = orthonormal(_other_factor(transposed, weighted_zeta.T, orthonormal(c.T))[0].T)
        before = gain
    return Minimum(-gain, b, c, False)


def _contrasts(source: Source) -> tuple[Array, Array]:
    """Orthonormal scores (slices, k) of the slices, and their covariance with z."""
    shares = source.standard.shares
    scores = complement(np.sqrt(shares)[:, None]) / np.sqrt(shares)[:, None]
    return scores, (source.standard.means.T * shares) @ scores


def _contributions(source: Source, part: Sample, basis: Array | None) -> Array:
    """(rows, p k): z times the residuals of the scores on z, or on z @ basis; centred."""
    scores, zeta = _contrasts(source)
    z = source.standard.whiten(part.x, part.labels)
    fitted = zeta if basis is None else basis @ (basis.T @ zeta)
    products = z[:, :, None] * (scores[part.labels] - z @ fitted)[:, None]
    return (products - (zeta - fitted)).reshape(len(z), -1)

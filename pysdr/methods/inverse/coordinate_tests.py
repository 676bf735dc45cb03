"""The coordinate statistics (2.3)-(2.5) of Yang (2016), and their asymptotic distributions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import Unavailable
from ...numerics.arrays import Array
from ...numerics.chisquare import weighted_tail
from ...sample.moments import Standard
from ...sample.sample import Sample, Source
from ..protocols import Columns

# The most weights of a chi-squared mixture: the order of the eigenproblem that gives them.
_MAX_WEIGHTS = 5_000
# Our choice: the rows to a predictor from which the published, uncorrected, test is used.
_UNCORRECTED_ROWS = 10


@dataclass(frozen=True)
class Form:
    """The weights of the squared slice means of u and of uu'; `centred` uses Var(u | slice)."""

    first: float
    second: float
    centred: bool = False


def residual_basis(standard: Standard, columns: Array) -> tuple[Array, Array]:
    """Orthonormal directions of z that the other predictors do not span, and their VIFs.

    Directions times whitening VIFs give U = x S^-1 for the columns, once those are scaled to
    unit covariance. That scaling frees the statistics of units and of a factor's coding.
    """
    own = np.linalg.cholesky(standard.covariance[np.ix_(columns, columns)])
    directions, lengths, _ = np.linalg.svd(standard.whitening[columns].T @ own, full_matrices=False)
    return directions, lengths**2


class Contrasts:
    """For several hypotheses at once: the columns u, and the products of each one's own."""

    def __init__(self, bases: Sequence[Array], form: Form) -> None:
        self.form = form
        self.basis = np.hstack(bases)
        owner = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])
        pairs = np.triu(np.equal.outer(owner, owner)) & bool(form.second)
        self.a, self.b = np.nonzero(pairs)
        self.twice = np.where(self.a == self.b, 1.0, np.sqrt(2))
        self.owner = np.concatenate([owner, owner[self.a]])
        weights = np.repeat([form.first, form.second], [len(owner), len(self.a)])
        self.totals = weights[:, None] * np.equal.outer(self.owner, np.arange(len(bases)))

    @property
    def k(self) -> int:
        return self.basis.shape[1]

    def products(self, u: Array) -> Array:
        return u[..., self.a] * u[..., self.b] * self.twice

    def features(self, z: Array) -> Array:
        u = z @ self.basis
        return np.hstack([u, self.products(u)])

    def statistic(self, means: Array, counts: Array) -> Array:
        """(..., hypotheses), from slice means of the features less their group's mean."""
        if self.form.centred:
            u = means[..., : self.k]
            means = np.concatenate([u, means[..., self.k :] - self.products(u)], axis=-1)
        return counts @ means**2 @ self.totals

    def slice_means(self, standard: Standard) -> Array:
        """What `statistic` takes, for the observed slices."""
        u = standard.means @ self.basis
        if not self.form.second:
            return u
        covariances = (self.basis.T @ standard.excess @ self.basis)[:, self.a, self.b] * self.twice
        return np.hstack([u, covariances + self.products(u)])


def asymptotic(source: Source, hypotheses: Sequence[Array], form: Form, d: int | None) -> Columns:
    """Weighted chi-squared tests, with weights that do not assume normality.

    SIR follows Cook (2004) and SAVE Shao, Cook and Weisberg (2007), on their scales.
    DR's statistic is (2.5), and its weights come from its per-row contributions.
    """
    standard = source.standard
    counts = source.moments.counts
    bases = []
    for columns in hypotheses:
        directions, inflation = residual_basis(standard, columns)
        bases.append(directions * np.sqrt(inflation) if form.first and form.second else directions)
    contrasts = Contrasts(bases, Form(0, 0.5, True) if form.centred else form)
    widest = np.bincount(contrasts.owner).max() * (1 if form.centred else len(counts))
    if widest > _MAX_WEIGHTS:
        raise Unavailable(
            f"This asymptotic test has {widest:,} chi-squared weights, and the limit is "
            f"{_MAX_WEIGHTS:,}. Use fewer slices or terms, or test='robust'."
        )
    statistics = contrasts.statistic(contrasts.slice_means(standard), counts)
    if form.centred:
        nulls = _variance_weights(source, contrasts)
    elif d is None:
        nulls = _contribution_weights(source, contrasts, np.eye(len(counts)))
    else:
        means = np.sqrt(counts)[:, None] * standard.means
        left, lengths, _ = np.linalg.svd(means, full_matrices=False)
        restricted = [np.linalg.svd(means - means @ u @ u.T, compute_uv=False) for u in bases]
        statistics = np.array([(lengths[:d] ** 2 - rest[:d] ** 2).sum() for rest in restricted])
        nulls = _contribution_weights(source, contrasts, left[:, :d])
    pvalues = [weighted_tail(x, *null) for x, null in zip(statistics, nulls, strict=True)]
    return {"statistic": statistics, "pvalue": pvalues}


def _variance_weights(source: Source, contrasts: Contrasts) -> list[tuple[Array, Array]]:
    """Eigenvalues of Cov(uu') / 2 in each group, each with the group's slices less one df."""
    standard = source.standard
    groups = source.slice_groups
    owner = contrasts.owner[contrasts.k :]
    owned = [np.flatnonzero(owner == j) for j in range(owner.max() + 1)]

    def sums(part: Sample) -> list[Array]:
        products = contrasts.products(standard.whiten(part.x, part.labels) @ contrasts.basis)
        share = np.equal.outer(np.arange(groups.max() + 1), groups[part.labels]) * part.counts
        return [
            np.array([(a.T * weights) @ a for weights in share])
            for a in (np.column_stack([np.ones(len(part)), products[:, own]]) for own in owned)
        ]

    nulls = []
    for total in source.total(sums):
        raw = total / total[:, :1, :1]
        weights = np.linalg.eigvalsh(raw[:, 1:, 1:] - raw[:, 1:, :1] * raw[:, :1, 1:]) / 2
        nulls.append((weights.ravel(), np.repeat(np.bincount(groups) - 1, weights.shape[1])))
    return nulls


def _contribution_weights(
    source: Source, contrasts: Contrasts, mix: Array
) -> list[tuple[Array, Array]]:
    """Eigenvalues of the covariance of each row's share in the slice means, mixed by `mix`."""
    standard = source.standard
    groups = source.slice_groups
    form = contrasts.form
    shares = standard.shares
    k = contrasts.k
    within = shares / np.bincount(groups, shares)[groups]
    centred = (
        (np.eye(len(shares)) - np.equal.outer(groups, groups) * within) / np.sqrt(shares) @ mix
    )
    slopes = (np.sqrt(shares)[:, None] * standard.means).T @ mix
    expected = (contrasts.basis.T @ contrasts.basis)[contrasts.a, contrasts.b] * contrasts.twice
    owned = [np.flatnonzero(contrasts.owner == j) for j in range(contrasts.owner.max() + 1)]

    # Residuals on p predictors are too small by this factor. The published test ignores it,
    # which is tolerable only in long data.
    is_long = source.n >= _UNCORRECTED_ROWS * source.p
    published = mix.shape[1] == len(mix) and source.n_groups == 1 and is_long
    inflation = 1 if published else source.n / (source.n - source.p)

    def sums(part: Sample) -> list[Array]:
        z = standard.whiten(part.x, part.labels)
        features = contrasts.features(z).T.copy()
        features[k:] -= expected[:, None]
        features[:k] *= np.sqrt(form.first * inflation * part.counts)
        features[k:] *= np.sqrt(form.second * part.counts)
        second = centred.T.take(part.labels, axis=1)
        # u is a residual on the other predictors, so its mean sees the indicators' residuals.
        first = second - slopes.T @ z.T
        # One buffer serves every hypothesis, since Dask's workers page in each new array afresh.
        buffer = np.empty((max(map(len, owned)), *first.shape))
        totals = []
        for own in owned:
            for j, out in zip(own, buffer, strict=False):
                np.multiply(features[j], first if j < k else second, out=out)
            stack = buffer[: len(own)].reshape(-1, len(part))
            totals.append(stack @ stack.T)
        return totals

    return [(np.linalg.eigvalsh(total / source.n), np.ones(1)) for total in source.total(sums)]

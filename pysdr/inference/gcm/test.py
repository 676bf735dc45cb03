"""A coordinate test that does not need the predictors to be linear in one another.

It is a generalised covariance measure (Shah and Peters 2020). Scores of the response and
the tested term are both regressed on the other terms, so the bias in the mean of their
residuals' product is itself a product of two fitting errors. docs/coordinate-tests.md
gives the recipe.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...errors import Unavailable
from ...methods.protocols import Columns
from ...numerics.arrays import Array, blocks
from ...numerics.simes import log_simes
from ...sample.sample import Sample, Source
from ...sample.scores import response_scores
from .covariances import Covariance, ProductCovariances
from .nuisance import Nuisance
from .partialling import Partial, Regression

# Weights in Simes's rule, by the degree of the response score: for the term's mean, for its
# variance, and for its products with the other predictors. Any weights keep the level. These are
# our choice, by simulated power; see benchmarks/coordinate_tests.py.
_MEAN_WEIGHTS = {1: 0.36, 2: 0.22, 3: 0.04}
_VARIANCE_WEIGHTS = {1: 0.11, 2: 0.04}
_PRODUCT_WEIGHT = 0.23
# The rows beyond the columns must be so many, and this share of all. With fewer, leverages pass
# the cap that their variances assume, and the simulated size reaches .25.
_SPARE_ROWS = 15
_SPARE_SHARE = 0.2
# A studentised sum of squares cannot exceed the rows that the other terms leave. If its degrees of
# freedom are more than this share of those, even a strong signal is seldom significant.
_MOST_DF_SHARE = 0.5
# For speed: the largest systems that are solved, and the widest term whose products are tested.
_MAX_COLUMNS = 2_000
_MAX_DF = 2_000
_MAX_PRODUCT_WIDTH = 8
# Hypotheses are tested in batches with about this many products, to bound the memory.
_BATCH_PRODUCTS = 600


class _Part(NamedTuple):
    """One test in Simes's rule: of some features of the term, with the scores of one degree."""

    features: slice
    scores: slice
    weight: Array


def obstacle(source: Source) -> str | None:
    """Why the test cannot be had for these rows, if it cannot."""
    spare = source.n - source.p - source.n_groups
    if spare >= max(_SPARE_ROWS, _SPARE_SHARE * source.n) and source.p <= _MAX_COLUMNS:
        return None
    return (
        f"needs {_SPARE_ROWS} more rows than predictor columns, and {1 / (1 - _SPARE_SHARE):g} "
        f"times as many, with at most {_MAX_COLUMNS:,} columns; there are {source.n:,} rows and "
        f"{source.p:,} columns"
    )


def robust_test(source: Source, hypotheses: Sequence[Array]) -> Columns:
    """`statistic` is -2 log of the combined p-value, which orders terms even where p is 0."""
    sample = source.resident_case_control
    if sample.n < source.n and not sample.location[1].all():
        raise Unavailable(
            "The robust test runs on a sample of a Dask frame, and a rare predictor is constant "
            "in it. Use test='asymptotic', or merge rare levels."
        )
    scores, degrees = response_scores(sample)
    widths = np.array([len(columns) for columns in hypotheses])
    _check_width(sample, widths.max(), np.bincount(degrees))
    canonical = _canonical_weights(sample, scores, degrees)
    nuisance = Nuisance.of(sample, canonical @ scores)
    dtype = nuisance.variables.dtype
    weights = None if sample.weights is None else sample.weights.astype(dtype)
    scores = scores.astype(dtype)
    canonical = canonical.astype(dtype)
    regression = Regression(nuisance, scores, weights, sample.n)
    logs = np.empty(len(hypotheses))
    for width in np.unique(widths):
        same = np.flatnonzero(widths == width)
        for batch in blocks(len(same), _BATCH_PRODUCTS // (width * len(scores))):
            partial = Partial(regression, [hypotheses[i] for i in same[batch]], canonical)
            logs[same[batch]] = _log_pvalues(partial, degrees, canonical)
    # Adding zero turns -0.0 into 0.0.
    return {"statistic": -2 * logs + 0.0, "pvalue": np.exp(logs)}


def _check_width(sample: Sample, width: int, scores_by_degree: Array) -> None:
    """Refuse a hypothesis of `width` columns that is too large to solve, or for the rows."""
    if width * scores_by_degree.max() > _MAX_DF:
        raise Unavailable(
            f"The robust test takes up to {_MAX_DF:,} tested columns times response classes. "
            "Test fewer terms at once, or merge rare levels."
        )
    contrasts = int(scores_by_degree[1])
    rows_left = sample.n - (sample.p - width) - sample.n_groups
    most = int(_MOST_DF_SHARE * rows_left)
    if width * contrasts > most:
        each = f", each against {contrasts:,} contrasts of the response," * (contrasts > 1)
        raise Unavailable(
            f"The robust test of {width:,} columns{each} has {width * contrasts:,} degrees of "
            f"freedom, and on these {sample.n:,} rows it can take {most:,}. Test fewer terms at "
            "once, merge rare levels, or use test='index'."
        )


def _canonical_weights(sample: Sample, scores: Array, degrees: Array) -> Array:
    """Of the leading canonical score: the mix of first-degree scores that the predictors explain
    best. It ignores the order of classes."""
    first = degrees == 1
    canonical = np.zeros(len(scores))
    if first.sum() == 1 or not sample.full_rank:
        canonical[0] = 1
        return canonical
    weighted = scores[first] * sample.counts
    products = np.array([weighted @ column for column in sample.columns])
    covariances = products - np.outer(sample.location[0], weighted.sum(axis=1))
    correlations = sample.moments.standardise().whitening.T @ covariances
    canonical[first] = np.linalg.svd(correlations, full_matrices=False).Vh[0]
    return canonical


def _parts(partial: Partial, degrees: Array) -> list[_Part]:
    """The features are the term's columns, for its mean, and then its square, for its variance."""
    count, width = partial.tested.shape
    # The variance of a factor is fixed by its mean.
    has_variance = ~partial.regression.nuisance.discrete[partial.tested - 1].all(axis=1)
    kinds = (
        (slice(width), _MEAN_WEIGHTS, np.ones(count)),
        (slice(width, None), _VARIANCE_WEIGHTS, has_variance),
    )
    return [
        _Part(features, slice(*np.searchsorted(degrees, [degree, degree + 1])), weight * applies)
        for features, weights, applies in kinds
        for degree, weight in weights.items()
        if degree in degrees
    ]


def _log_pvalues(partial: Partial, degrees: Array, canonical: Array) -> Array:
    regression = partial.regression
    nuisance = regression.nuisance
    n = regression.n
    width = partial.tested.shape[1]
    parts = _parts(partial, degrees)
    covariances = [Covariance() for _ in parts]
    products = ProductCovariances()
    has_products = width <= _MAX_PRODUCT_WIDTH and len(nuisance.interacting) > 0
    for rows, term, errors, inflation in partial.residuals():
        counts = None if regression.weights is None else regression.weights[rows]
        for covariance, part in zip(covariances, parts, strict=True):
            covariance.add(term[:, part.features], errors[:, part.scores], inflation, counts)
        if has_products:
            interacting = nuisance.variables[nuisance.interacting, rows]
            products.add(term[:, :width], (canonical @ errors)[:, None], interacting, counts)
    logs = np.column_stack([covariance.log_pvalue(n) for covariance in covariances])
    weights = np.column_stack([part.weight for part in parts])
    if has_products:
        product_weights = _PRODUCT_WEIGHT * products.weights(n, partial.own_interacting)
        logs = np.hstack([logs, products.log_pvalues(n)])
        weights = np.hstack([weights, product_weights])
    # A part with no degrees of freedom counts as a p-value of 1.
    combined = log_simes(np.nan_to_num(logs), weights)
    return np.where(partial.testable, combined, np.nan)

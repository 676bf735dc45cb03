"""Refuse a design that leaves nothing to estimate."""

from collections.abc import Iterable

import numpy as np

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from ..sample.sample import Sample
from .design import Design

# A covariate is aliased if other columns leave less than this share of its variance.
_ALIASED = 1e-10
# It is constant if its standard deviation is no more than the rounding of its values.
_CONSTANT = 1e-14
# A refusal names the columns on which its standardised slope is more than rounding error.
_LEAST_SLOPE = 1e-6


def check_design(design: Design, varying: list[bool], given: int | None) -> None:
    """`varying` says if each response takes two values; `given` counts the user's own slices."""
    sample = design.sample
    responses = design.formula.responses
    for factor, varies, classes in zip(responses, varying, sample.classes, strict=True):
        if not varies:
            raise SDRError(
                f"The response {factor.label} is constant in the rows used, so there is nothing "
                "to explain. Check the column, and any filter on the rows."
            )
        _check_slices(f"The response {factor.label}", classes, sample.n)
    _check_slices("slices", given or 0, sample.n)
    if design.formula.covariates:
        _check_covariates(design)


def check_clusters(count: int) -> None:
    if count < 2:
        raise SDRError(
            "cluster puts all the rows used in a single cluster, so nothing varies between "
            "independent units. Give labels of several, or leave cluster= out."
        )


def _check_slices(subject: str, count: int, n: int) -> None:
    """With a slice for each row, a kernel matrix no longer depends on the response."""
    if count > (most := min(max(n // 2, 2), checks.MAX_SLICES)):
        raise SDRError(
            f"{subject} makes {count:,} slices of {n:,} rows, and the limit is {most:,}. Merge "
            "some, or let a numeric response be sliced by a count."
        )


def _check_covariates(design: Design) -> None:
    """Each must vary apart from the others, from the groups, and from the predictors unless those
    span all."""
    covariates = [column.name for column in design.covariate_columns]
    coded = {column.term for column in design.covariate_columns}
    for position, term in enumerate(design.formula.covariates):
        if position not in coded:
            raise _constant(term.label)
    sample = design.sample
    if len(covariates) > min(checks.MAX_PREDICTORS, sample.n_rows - 2):
        raise SDRError(
            f"{len(covariates):,} covariate columns are too many for {sample.n_rows:,} rows; the "
            f"limit is two fewer than the rows, and {checks.MAX_PREDICTORS:,}."
        )
    is_wide = sample.p + len(covariates) >= min(sample.n_rows, checks.MAX_PREDICTORS)
    predictors = [] if is_wide else [column.name for column in design.columns]
    levels = [] if design.group_levels is None else design.group_levels[1:]
    groups = [f"group {level}" for level in levels]
    names = [*predictors, *groups, *covariates]
    correlation = _correlation(design, len(predictors), len(groups))
    residual = correlation.copy()
    independent: list[int] = []
    for j, name in enumerate(names):
        if residual[j, j] > _ALIASED:
            independent.append(j)
            residual[j:, j:] -= np.outer(residual[j:, j], residual[j, j:] / residual[j, j])
        elif j >= len(predictors) + len(groups):
            if not correlation[j, j]:
                raise _constant(name)
            known = np.ix_(independent, independent)
            slopes = np.linalg.solve(correlation[known], correlation[independent, j])
            aliases = (names[k] for k in np.array(independent)[np.abs(slopes) > _LEAST_SLOPE])
            raise SDRError(
                f"The covariate {name} is aliased: it is a linear combination of "
                f"{checks.listing(aliases)}, so its effect cannot be told apart. Remove one."
            )


def _correlation(design: Design, predictors: int, groups: int) -> Array:
    """Of the first predictors, the indicators of the later `groups`, and the covariates. A
    constant column has a row of zeros."""

    def columns(part: Sample) -> Array:
        assert part.covariates is not None
        indicators: Iterable[Array] = (
            [] if part.groups is None else np.eye(groups + 1)[1:, part.groups]
        )
        return np.vstack([*part.columns[:predictors], *indicators, part.covariates.T]).T

    with np.errstate(all="ignore"):
        origin = design.sample.gather(
            lambda part: columns(part.take(np.arange(1), compact=False))[0]
        )[0]

        def sums(part: Sample) -> list[Array]:
            x = columns(part) - origin
            return [x.sum(axis=0), x.T @ x]

        total, products = design.sample.total(sums)
        shift = total / design.n_rows
        covariance = products / design.n_rows - np.outer(shift, shift)
    if not np.isfinite(covariance).all():
        raise SDRError("A predictor or a covariate has values too large to square. Rescale it.")
    sd = np.sqrt(np.maximum(np.diag(covariance), 0))
    sd[sd <= _CONSTANT * np.abs(origin)] = np.inf
    return covariance / sd / sd[:, None]


def _constant(name: str) -> SDRError:
    return SDRError(f"The covariate {name} is constant in the rows used. Remove it.")

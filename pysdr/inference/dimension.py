"""Sequential tests of the dimension, and the default choice of d."""

from collections.abc import Sequence

import numpy as np

from .. import checks
from ..methods.base import Columns, Method
from ..numerics.resampling import pvalue, reaches
from ..numerics.sample import Source


def largest(method: Method, source: Source, max_d: int | None, default: int) -> int:
    most = method.max_d(source)
    return min(most, default if max_d is None else checks.integer("max_d", max_d, 1))


def permutation_test(
    method: Method, source: Source, nulls: Sequence[int], n_resamples: int, seed: int
) -> Columns:
    statistics, counts = [], []
    for null in nulls:
        rng = np.random.default_rng([seed, null])
        observed, permuted = method.permuted_dimension(source, null, n_resamples, rng)
        statistics.append(observed)
        counts.append(reaches(permuted, observed))
    return {"statistic": statistics, "pvalue": pvalue(np.array(counts), n_resamples)}


def default_dimension(
    method: Method, source: Source, seed: int
) -> tuple[int, str, tuple[str, ...]]:
    nulls = range(min(method.max_d(source), 4))
    p = method.dimension_test(source, nulls)["pvalue"]
    return next((m for m in nulls if p[m] > 0.05), len(nulls)), "by tests", ()

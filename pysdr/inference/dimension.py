"""Choosing d by tests: the index model's, or a method's own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from .. import checks
from ..errors import SDRError
from ..methods.index.analysis import Analysis
from ..methods.protocols import Columns, Method, PermutesDimension, TestsDimension
from ..numerics.arrays import Array
from ..sample.resampling import pvalue, reaches
from ..sample.sample import Source
from ..smooth.path import LEVEL


@dataclass(frozen=True)
class Search:
    """What a rule needs. It considers d up to `most`."""

    method: Method
    source: Source
    analysis: Analysis
    most: int
    seed: int
    n_resamples: int | None = None
    measure: str = "projection"


@dataclass(frozen=True, eq=False)
class Selection:
    """`table` has a row for each d, and `criterion` names the column that decides.

    `samples` holds, by d, the values behind a criterion that is their median.
    """

    d: int
    rule: str
    table: Columns
    criterion: str
    threshold: float | None = None
    samples: dict[int, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def largest(method: Method, source: Source, max_d: int | None, default: int) -> int:
    most = method.max_d(source)
    return min(most, default if max_d is None else checks.integer("max_d", max_d, 1))


def resampling_test(
    resample: Callable[[Source, int, int, np.random.Generator], tuple[float, Array]],
    source: Source,
    nulls: Sequence[int],
    n_resamples: int,
    seed: int,
) -> Columns:
    """`resample` is a method's `permuted_dimension` or `bootstrapped_dimension`."""
    statistics = []
    counts = []
    for null in nulls:
        rng = np.random.default_rng([seed, null])
        observed, resampled = resample(source, null, n_resamples, rng)
        statistics.append(observed)
        counts.append(reaches(resampled, observed))
    return {"statistic": statistics, "pvalue": pvalue(np.array(counts), n_resamples)}


def _first_accepted(pvalues: Sequence[float], level: float) -> int:
    return next((m for m, p in enumerate(pvalues) if p > level), len(pvalues))


def by_tests(search: Search, level: float = 0.05) -> Selection:
    """The first d not rejected: by asymptotic tests if there are any, else by permutation."""
    if isinstance(search.method, TestsDimension):
        name = "asymptotic"
        table = search.method.dimension_test(search.source, range(search.most))
    else:
        name = "permutation"
        table = _until_accepted(search, level)
    d = _first_accepted(table["pvalue"], level)
    notes = []
    if d == search.most < search.method.max_d(search.source):
        notes.append(f"Every test rejected, up to the limit of d = {d}. Try a larger max_d.")
    table = {"d": range(len(table["pvalue"]))} | table
    rule = f"sequential {name} tests at {level:.0%}"
    return Selection(d, rule, table, "pvalue", level, notes=tuple(notes))


def _until_accepted(search: Search, level: float) -> Columns:
    """Permutation tests of d = 0, 1, ..., which are too slow to run any further."""
    method = search.method
    assert isinstance(method, PermutesDimension)
    count = checks.resamples(search.n_resamples, method.default_permutations)
    if 1 / (1 + count) > level:
        raise SDRError(
            f"With n_resamples={count} no p-value can reach {level:g}, so d would always be 0. "
            f"Give at least {math.ceil(1 / level) - 1}."
        )
    table: Columns = {"statistic": [], "pvalue": []}
    for null in range(search.most):
        tested = resampling_test(
            method.permuted_dimension, search.source, [null], count, search.seed
        )
        for column, values in tested.items():
            table[column].extend(values)
        if table["pvalue"][-1] > level:
            break
    return table


def index_table(pvalues: Sequence[float]) -> Columns:
    """`statistic` is -2 log of a p-value, which combines several score tests."""
    return {"statistic": -2 * np.log(np.maximum(pvalues, 1e-300)) + 0.0, "pvalue": pvalues}


def by_index_model(search: Search) -> Selection:
    """The first d past which no index is both significant and material."""
    analysis = search.analysis
    pvalues, observations, gains, unseen = zip(*analysis.steps(search.most), strict=True)
    needed = len(pvalues) - 1
    table = {"d": range(needed + 1)} | index_table(analysis.dimension_pvalues(needed + 1))
    notes = list(dict.fromkeys(filter(None, unseen[:-1])))
    if not np.isnan(gains).all():
        table["gain"] = gains
    if min(observations) < search.source.n:
        table["observations"] = observations
        notes.append("A test of d stops at a subsample of the observations if that is decisive.")
    if gains[-1] < analysis.min_gain:
        notes.append(
            f"A further index is significant, but adds {gains[-1]:.2%} to what is explained, which "
            f"is under min_gain={analysis.min_gain:g}."
        )
    elif pvalues[-1] <= LEVEL:
        notes.append(
            f"The search stopped at the largest d that it tries, {needed}, and the response needs "
            "more. Give a larger d, or see select_dimension(max_d=)."
        )
    rule = f"the index model's tests at {LEVEL:.0%}"
    return Selection(needed, rule, table, "pvalue", LEVEL, notes=tuple(notes))

"""Signs of a further index where the test of d cannot see one. They give no p-value.

With few clusters the test has no power, however strong an effect is. And once classes are
separated their scores are zero, though another index may part them far more widely.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from ..numerics.arrays import Array
from ..numerics.linalg import inverse_root, residual
from .evaluation import Evaluation
from .families import Multinomial
from .rows import Data
from .state import State

# Cameron and Miller (2015) call fewer clusters of equal size than this few. Of unequal ones, the
# largest twice as many then hold nearly all the dependence.
_FEW_CLUSTERS = 20

WITHIN_CLUSTERS = (
    "With so few clusters or blocks of time the tests of d have little power, so an index was kept "
    "on clear evidence from within them."
)
SEPARATED = (
    "The classes separate, which hides any further index from the tests of d, so an index was "
    "kept along which the classes' means clearly differ."
)


def within_few_clusters(data: Data) -> Data | None:
    """The same rows as independent, with a covariate for each cluster; or None, unless the
    clusters are few by Kish's (1965) count."""
    rows = data.resident
    if rows.units is None:
        return None
    sizes = np.bincount(rows.units, rows.weights)
    if sizes.sum() ** 2 >= _FEW_CLUSTERS * (sizes @ sizes):
        return None
    largest = np.argsort(-sizes, kind="stable")[: 2 * _FEW_CLUSTERS]
    members = 1.0 * (largest[:, None] == rows.units)
    covariates = np.vstack([rows.covariates, members - rows.mean(members)])
    return Data(replace(rows, units=None, strata=None, covariates=covariates), data.layout)


def independent_share(larger: State) -> float:
    """The share of a series' rows that would say as much of a mean if they were independent, by the
    residuals of a `larger` fit: those of one time may be alike, and follow an autoregression."""
    rows = larger.at.rows
    assert rows.sample.times is not None
    scores = larger.at.score[0] * rows.weights
    sums = np.bincount(rows.sample.times, scores)
    squares = sums @ sums + 1e-300
    correlation = max(sums[1:] @ sums[:-1] / squares, 0)
    within_times = min(scores**2 @ (1 / rows.copies) / squares, 1)
    return float(within_times * (1 - correlation) / (1 + correlation))


def separates(state: State) -> bool:
    """Whether the whole log loss is no more than fitting so many parameters could hide."""
    (family, *others) = state.model.families
    is_classes = isinstance(family, Multinomial) and not others
    return is_classes and -state.log_likelihood < 2 * state.effective_df


def class_means_pvalue(at: Evaluation) -> float:
    """Li's (1991) test that the classes' means span no more dimensions than there are indices."""
    rows = at.rows
    root = np.sqrt(rows.weights)
    given = np.vstack([np.ones(len(rows)), rows.contrasts, rows.covariates])

    def whitened(values: Array) -> Array:
        left = residual(values, given, rows.weights) * root
        return inverse_root(left @ left.T / rows.size) @ left

    classes = whitened(np.arange(1, len(at.eta))[:, None] == rows.targets[0])
    correlations = np.linalg.svdvals(classes @ whitened(rows.z).T / rows.size)[at.model.d :]
    df = (len(classes) - at.model.d) * at.model.n_others
    return float(chdtrc(df, rows.size * correlations @ correlations)) if df > 0 else 1.0

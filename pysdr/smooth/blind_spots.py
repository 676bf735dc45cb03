"""Signs of a further index where the test of d cannot see one. They give no p-value.

With few clusters the test has no power, however strong an effect is. And once classes are
separated their scores are zero, though another index may part them far more widely.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import chdtrc

from ..numerics.arrays import Array
from ..numerics.linalg import inverse_root
from .dimension import combined_pvalue, departures
from .evaluation import Evaluation
from .families import Multinomial
from .rows import Data, Rows
from .sandwich import Sandwich
from .score_test import Block, Features
from .state import State

# Cameron and Miller (2015) call fewer clusters of equal size than this few.
_FEW_CLUSTERS = 20

WITHIN_CLUSTERS = (
    "With so few clusters the tests of d have little power, so an index was kept on clear "
    "evidence from within the clusters."
)
SEPARATED = (
    "The classes separate, which hides any further index from the tests of d, so an index was "
    "kept along which the classes' means clearly differ."
)


def unseen_index(state: State, data: Data, level: float) -> str | None:
    """Why one more index should be kept, if there is evidence at this `level`."""
    if not state.model.n_others:
        return None
    if _has_few_clusters(data.resident) and _within_clusters(state, data) <= level:
        return WITHIN_CLUSTERS
    if _separates(state) and _class_means(state.at) <= level:
        return SEPARATED
    return None


def _has_few_clusters(rows: Rows) -> bool:
    """By Kish's (1965) count, which allows for unequal sizes."""
    if rows.units is None:
        return False
    sizes = np.bincount(rows.units, rows.weights)
    return bool(sizes.sum() ** 2 < _FEW_CLUSTERS * (sizes @ sizes))


def _within_clusters(state: State, data: Data) -> float:
    """The test of d for independent rows, on features that are centred in each cluster."""
    rows = replace(data.resident, units=None)
    sandwich = Sandwich(State(Evaluation(state.model, rows)), Data(rows, data.layout))
    return combined_pvalue(sandwich, partial(_centred, data.resident, departures(sandwich)))


def _centred(clustered: Rows, features: Features, at: Evaluation) -> list[Block]:
    sizes = clustered.by_unit(np.ones((1, len(clustered)))) + 1e-300

    def centred(values: Array) -> Array:
        return values - clustered.by_row(clustered.by_unit(values) / sizes)

    return [Block(one.function, centred(one.features)) for one in features(at)]


def _separates(state: State) -> bool:
    """Whether the whole log loss is no more than fitting so many parameters could hide."""
    (family, *others) = state.model.families
    is_classes = isinstance(family, Multinomial) and not others
    return is_classes and -state.log_likelihood < 2 * state.effective_df


def _class_means(at: Evaluation) -> float:
    """Li's (1991) test that the classes' means span no more dimensions than there are indices."""
    rows = at.rows
    root = np.sqrt(rows.weights)
    given = np.vstack([np.ones(len(rows)), rows.contrasts, rows.covariates]) * root

    def whitened(values: Array) -> Array:
        left = values * root - np.linalg.lstsq(given.T, (values * root).T)[0].T @ given
        return inverse_root(left @ left.T / rows.size) @ left

    classes = whitened(np.arange(1, len(at.eta))[:, None] == rows.targets[0])
    correlations = np.linalg.svdvals(classes @ whitened(rows.z).T / rows.size)[at.model.d :]
    df = (len(classes) - at.model.d) * at.model.n_others
    return float(chdtrc(df, rows.size * correlations @ correlations)) if df > 0 else 1.0

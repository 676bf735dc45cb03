"""The test that d indices are enough: given them, the scores depend on nothing else."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Array
from ..numerics.simes import simes
from .evaluation import Evaluation
from .sandwich import Sandwich
from .score_test import Block, block_pvalues
from .spline import softened

# All products are tried among this many principal components: 45 features.
_CROSSED = 9
# A trend may vary with the indices, and with this many of the group contrasts.
_CONTRASTS = 4
# It keeps what little is left of a predictor that is nearly an index from being scaled up.
_LEAST_VARIANCE = 0.05
# Shares of the level. The simplest departures, which are also the commonest, get the most.
_TREND = 0.4
_PRODUCT = 0.2
_SQUARE = 0.1
_SCALE_TREND = 0.25
_SCALE_SQUARE = 0.05


def bounded_factors(at: Evaluation, centre: Array) -> Array:
    """(k, rows): a constant, and bounded functions of the indices and the first group contrasts."""
    inputs = (at.inputs - centre)[: at.model.d + _CONTRASTS]
    return np.vstack([np.ones(len(at.rows)), softened(inputs, 2 * np.sqrt(max(len(inputs), 1)))])


@dataclass(frozen=True, eq=False)
class _Departures:
    """The ways in which a further direction could show. `components` and `columns` turn the
    directions left out into principal components, and into what is left of each predictor."""

    centre: Array
    components: Array
    columns: Array

    def __call__(self, at: Evaluation) -> list[Block]:
        rest = softened(at.left_out, 2 * np.sqrt(len(at.left_out)))
        factors = bounded_factors(at, self.centre)
        leading = self.components @ rest
        products = np.vstack([leading[j:] * one for j, one in enumerate(leading)])
        squares = (self.columns @ rest) ** 2
        blocks = []
        for function, smooth in enumerate(at.model.smooths):
            if smooth.is_scale:
                blocks += [
                    Block(function, rest, _SCALE_TREND),
                    Block(function, squares, _SCALE_SQUARE),
                ]
            else:
                blocks += [
                    Block(function, rest, _TREND, factors),
                    Block(function, products, _PRODUCT),
                    Block(function, squares, _SQUARE),
                ]
        return blocks


def dimension_pvalue(sandwich: Sandwich) -> float:
    at = sandwich.state.at
    if not len(at.left_out):
        return 1.0
    columns = at.model.others.T @ sandwich.data.columns
    components = np.linalg.svd(columns, full_matrices=False).U[:, :_CROSSED].T
    columns = columns / np.sqrt(np.vecdot(columns.T, columns.T) + _LEAST_VARIANCE)
    centre = at.rows.mean(at.inputs)
    pvalue = simes(*block_pvalues(sandwich, _Departures(centre, components, columns.T)))
    return 1.0 if np.isnan(pvalue) else pvalue

"""The test that d indices are enough: given them, the scores depend on nothing else."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Array
from ..numerics.simes import simes
from .basis import MOST_CONTRASTS
from .evaluation import Evaluation
from .sandwich import Sandwich
from .score_test import Block, Features, block_pvalues
from .spline import softened

# All products are tried among this many principal components: 45 features.
_CROSSED = 9
# It keeps what little is left of a predictor that is nearly an index from being scaled up.
_LEAST_VARIANCE = 0.05


def bounded_factors(at: Evaluation, centre: Array) -> Array:
    """(k, rows): a constant, and bounded functions of the indices and the first group contrasts."""
    inputs = (at.inputs - centre)[: at.model.d + MOST_CONTRASTS]
    return np.vstack([np.ones(len(at.rows)), softened(inputs, 2 * np.sqrt(max(len(inputs), 1)))])


@dataclass(frozen=True, eq=False)
class _Departures:
    """The ways in which a further direction could show. `components` and `columns` turn the
    directions left out into principal components, and into what is left of each predictor."""

    centre: Array
    components: Array
    columns: Array

    def __call__(self, at: Evaluation) -> list[Block]:
        rest = softened(at.clipped_left_out, 2 * np.sqrt(at.model.n_others))
        factors = bounded_factors(at, self.centre)
        leading = self.components @ rest
        products = np.vstack([leading[j:] * one for j, one in enumerate(leading)])
        squares = (self.columns @ rest) ** 2
        blocks = []
        for function, smooth in enumerate(at.model.smooths):
            blocks.append(Block(function, rest, factors=None if smooth.is_scale else factors))
            blocks.append(Block(function, squares))
            if not smooth.is_scale:
                blocks.append(Block(function, products))
        return blocks


def departures(sandwich: Sandwich) -> Features:
    at = sandwich.state.at
    columns = at.model.others.T @ sandwich.data.layout.probes
    axes, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    components = axes[:, : min(_CROSSED, max(np.count_nonzero(lengths > 1e-6), 1))].T
    columns = columns / np.sqrt(np.vecdot(columns.T, columns.T) + _LEAST_VARIANCE)
    return _Departures(at.rows.mean(at.inputs), components, columns.T)


def combined_pvalue(sandwich: Sandwich, features: Features) -> float:
    pvalue = simes(*block_pvalues(sandwich, features))
    return 1.0 if np.isnan(pvalue) else pvalue


def dimension_pvalue(sandwich: Sandwich) -> float:
    if not sandwich.state.model.n_others:
        return 1.0
    return combined_pvalue(sandwich, departures(sandwich))

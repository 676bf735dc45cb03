"""A model, with the likelihood, gradient and curvature that it has on some data."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..numerics.arrays import Array
from ..numerics.linalg import MOST_LEVERAGE
from .evaluation import Evaluation
from .families import Continuous
from .model import Model
from .rows import Data, Rows


def penalised_inverse(information: Array, penalty: Array) -> Array:
    """The inverse of information + diag(penalty), taken on the scale of correlations."""
    scale = (information.diagonal() + penalty) ** -0.5
    scaling = scale * scale[:, None]
    scaled = information * scaling
    # A little more than 1, since with nearly no noise the penalty is lost in rounding.
    np.fill_diagonal(scaled, 1 + 1e-13)
    return np.linalg.inv(scaled) * scaling


@dataclass(frozen=True, eq=False)
class State:
    """A model on the resident rows, with its log-likelihood and gradient over all the rows."""

    at: Evaluation
    log_likelihood: float
    gradient: Array
    converged: bool = False

    @classmethod
    def of(cls, model: Model, data: Data) -> State:
        at = Evaluation(model, data.resident)
        sums = _sums(at) if data.summer is None else data.summer(partial(_block_sums, model))
        return cls(at, float(sums[0]), sums[1])

    @property
    def model(self) -> Model:
        return self.at.model

    @cached_property
    def inverse(self) -> Array:
        return penalised_inverse(self.at.information, self.model.precisions)

    @property
    def effective_df(self) -> float:
        return float(len(self.inverse) - self.inverse.diagonal() @ self.model.precisions)


def _sums(at: Evaluation) -> list[Array]:
    return [np.array(at.log_likelihood), at.total(at.score)]


def _block_sums(model: Model, rows: Rows) -> list[Array]:
    return _sums(Evaluation(model, rows))


def leverages(at: Evaluation, inverse: Array, function: int) -> Array:
    """Of one observation of each row, on its own value of that function."""
    design = at.designs[function]
    own = at.positions[function]
    variance = np.einsum("kn,kn->n", inverse[own[:, None], own] @ design, design)
    share = at.rows.weights / at.rows.copies
    return np.minimum(variance * at.own_information[function] * share, MOST_LEVERAGE)


def reml_scores(at: Evaluation, inverse: Array) -> Array:
    """(functions, rows): residuals are too small by their leverage, so restricted maximum
    likelihood adds it to the score of the log scale (Smyth 2002)."""
    added = np.zeros(at.eta.shape)
    for family, own in at.model.responses():
        if isinstance(family, Continuous):
            added[own.start + 1] = leverages(at, inverse, own.start)
    return added * (at.rows.copies / at.rows.weights)

"""Small fits of the index model, and their parts as dense matrices by numerical differences."""

from functools import cache

import numpy as np
from scipy.special import expit
from support import regression

from pysdr import sdr
from pysdr.smooth.evaluation import Evaluation

N = 180
DATA = regression(0, N, 4, lambda x, e: x[:, 0] + np.sin(2 * x[:, 0]) + x[:, 1] + x[:, 3] / 2 + e)
DATA = DATA.assign(
    z=3 * DATA.x3,
    site=np.arange(N) % 30,
    weight=np.exp(DATA.x2 / 3),
    copies=1 + np.arange(N) % 3,
    event=np.random.default_rng(1).random(N) < expit(DATA.y / 2),
    cases=np.random.default_rng(2).poisson(3 * np.exp(DATA.y / 4)),
    band=np.digitize(DATA.y, [-1.5, 0, 1.5]),
    bent=DATA.y / 3 + 3 * np.cos(DATA.x0 + DATA.x1),
    location=DATA.y,
    time=np.exp(DATA.y),
)
DESIGNS = {
    "rows": {},
    "frequencies": {"weights": "copies"},
    "sampling": {"sampling_weights": "weight"},
    "clusters": {"cluster": "site", "sampling_weights": "weight"},
}


@cache
def result(left, design="rows", d=1, right="x0 + x1 + x2"):
    family = {"cases": "count", "band": "ordinal", "location": "continuous"}.get(left)
    formula = f"{left} ~ {right}"
    return sdr(formula, DATA, d=d, covariates="z", family=family, **DESIGNS[design])


def fitted(*arguments):
    return result(*arguments)._fit.index_fit


def slopes(function, size, step=1e-6):
    return np.array([(function(e) - function(-e)) / (2 * step) for e in step * np.eye(size)])


def moved(model, step):
    return model.moved(step, model.precisions)


def coordinates(model, rows):
    """(coordinates, rows): eta, and then the shapes."""
    shapes = model.parameters[model.shapes]
    return np.vstack([Evaluation(model, rows).eta, np.repeat(shapes[:, None], len(rows), axis=1)])


class Dense:
    """Row i has the design `x[i]` (coordinates, parameters), the score `score[i]` and the
    information `w[i]`. Row i of unit u counts `shares[u, i]` times in one copy of it."""

    def __init__(self, fit):
        at = fit.state.at
        self.rows = rows = at.rows
        self.x = slopes(lambda e: coordinates(moved(at.model, e), rows), at.model.tangent.stop).T
        self.score = at.score.T
        ones = np.ones(len(rows))
        self.w = np.array(
            [at.times_information(np.outer(e, ones)) for e in np.eye(len(at.score))]
        ).T
        self.penalty = fit.state.penalty.precision
        self.information = self.products(self.x, self.x, rows.weights)
        self.hessian = self.information + self.penalty
        if rows.units is None:
            self.shares = np.diag(rows.weights / rows.copies)
            self.copies = rows.copies
        else:
            self.shares = np.eye(rows.n_units)[rows.units].T * rows.weights
            self.copies = np.ones(rows.n_units)
        self.gradients = self.shares @ np.einsum("nfk,nf->nk", self.x, self.score)

    def products(self, left, right, weights):
        some = weights != 0
        weighted = weights[some, None, None] * left[some]
        return np.tensordot(weighted, self.w[some] @ right[some], ((0, 1), (0, 1)))

    def restored(self, power):
        """The scores, with each unit's fitted part scaled as its leverage along them says."""
        scores = self.score.copy()
        for shares, gradient in zip(self.shares, self.gradients, strict=True):
            step = np.linalg.solve(self.hessian, gradient)
            own = self.products(self.x, self.x, shares)
            leverage = np.clip(step @ own @ step / (step @ gradient), 1e-6, 0.9)
            factor = (1 / (1 - leverage) ** power - 1) / leverage
            scores[shares != 0] += factor * (self.w @ self.x @ step)[shares != 0]
        return scores

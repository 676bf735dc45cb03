"""Sparse and dense linear fits of wide predictors, each with its held-out predictions.

`x` (rows, p) is standardised, `targets` is (rows, k), and `folds` codes the fold of each row.
"""

from typing import NamedTuple

import numpy as np

from ...numerics.arrays import Array
from ...sample.slicing import members

# Relative to the largest eigenvalue of the Gram matrix. Spectra need the smallest.
_RIDGES = np.geomspace(1e-10, 10, 34)
# Forward selection stops once this many more columns have not lowered the held-out error.
_PATIENCE = 8
# Our limits: the most columns, and the fewest rows for each.
_MOST_SELECTED = 100
_ROWS_PER_SELECTED = 4
# The kernel gets a constant of this many times its mean diagonal, so the intercept is nearly free.
_INTERCEPT_WEIGHT = 10


class Ridge(NamedTuple):
    """`slopes` is (p, k), and `held_out` holds each row's prediction from the other folds."""

    slopes: Array
    held_out: Array


def squared_errors(targets: Array, predicted: Array) -> Array:
    return np.square(targets - predicted).sum(axis=-1)


def ridge(x: Array, gram: Array, targets: Array, weights: Array, folds: Array) -> Ridge:
    """The ridge regression of least held-out error. `gram` is x x'."""
    weights = weights / weights.mean()
    root = np.sqrt(weights)[:, None]
    level = weights @ targets / len(x)
    constant = _INTERCEPT_WEIGHT * x.shape[1]
    values, vectors = np.linalg.eigh(root * (gram + constant) * root.T)
    penalties = _RIDGES * len(x) * x.shape[1]
    inverses = 1 / (np.maximum(values, 0) + penalties[:, None])
    duals = vectors @ (inverses[..., None] * (vectors.T @ (root * (targets - level))))
    residuals = np.empty(duals.shape)
    for own in filter(len, members(folds)):
        blocks = (vectors[own] * inverses[:, None]) @ vectors[own].T
        residuals[:, own] = np.linalg.solve(blocks, duals[:, own])
    best = int(np.argmin(np.square(residuals).sum(axis=(1, 2)).astype(np.float32)))
    intercept = level + constant * (root * duals[best]).sum(axis=0)
    return Ridge(x.T @ (root * duals[best]), targets - residuals[best] / root - intercept)


class _Forward:
    """Forward selection by Gram and Schmidt's process. Rows of weight zero are predicted too."""

    def __init__(self, x: Array, targets: Array, weights: Array) -> None:
        self.x = x
        self.weights = weights
        self.chosen: list[int] = []
        self.basis = np.zeros((0, len(x)))
        self.residuals = targets
        self.squares = np.einsum("n,np,np->p", weights, x, x)
        self.floor = 1e-9 * self.squares + 1e-300
        self.moments = (targets.T * weights) @ x
        self._add(np.ones(len(x)))

    def _add(self, column: Array) -> None:
        for _ in range(2):
            column = column - (self.basis @ (self.weights * column)) @ self.basis
        column = column / np.sqrt(self.weights @ column**2 + 1e-300)
        along_x = (self.weights * column) @ self.x
        along_targets = (self.weights * column) @ self.residuals
        self.basis = np.vstack([self.basis, column])
        self.residuals = self.residuals - np.outer(column, along_targets)
        self.squares = self.squares - along_x**2
        self.moments = self.moments - np.outer(along_targets, along_x)

    def step(self) -> None:
        free = self.squares > self.floor
        if free.any():
            explained = np.square(self.moments).sum(axis=0) * free
            gains = explained / np.maximum(self.squares, self.floor)
            self.chosen.append(int(gains.astype(np.float32).argmax()))
            self._add(self.x[:, self.chosen[-1]])


def forward(x: Array, targets: Array, weights: Array, folds: Array) -> tuple[Array, Array]:
    """The columns that forward selection takes, and each row's held-out squared error.

    Their number is the least that comes within a standard error of the best.
    """
    paths = [_Forward(x, targets, weights * (folds != fold)) for fold in np.unique(folds)]
    owner = np.unique(folds, return_inverse=True)[1]
    errors: list[Array] = []
    while True:
        residuals = np.array([path.residuals for path in paths])[owner, np.arange(len(x))]
        errors.append(np.square(residuals).sum(axis=1))
        best = int(np.argmin(np.array(errors) @ weights))
        if len(errors) > min(best + _PATIENCE, _MOST_SELECTED, len(x) // _ROWS_PER_SELECTED):
            break
        for path in paths:
            path.step()
    excess = (np.array(errors) - errors[best]) * weights
    count = int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(x))))
    whole = _Forward(x, targets, weights)
    for _ in range(count):
        whole.step()
    return np.array(whole.chosen, int), errors[count]

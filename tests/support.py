"""Data and literal transcriptions that several test modules share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.stats import binom

from pysdr import datasets

DATA = {
    "mussels": datasets.load_mussels(),
    "ais": datasets.load_ais(),
    "hitters": datasets.load_hitters().dropna(),
}
SINGLE_INDEX = ("ols", "lad", "cluster-ols", "cluster-lad")


def r_fits(*methods):
    """The stored output of R's dr 3.0.11 for these methods."""
    fits = json.loads(Path(__file__).with_name("r_dr.json").read_text("utf-8"))
    return [fit for fit in fits if fit["method"] in methods]


def regression(seed, n, p, response):
    """Independent normal predictors x0, x1, ..., and y = response(x, normal noise)."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p))
    return pd.DataFrame(x).add_prefix("x").assign(y=response(x, rng.standard_normal(n)))


def linear(x, e):
    return x[:, 0] + 0.5 * e


def square(x, e):
    return x[:, 0] ** 2 + 0.5 * e


def curved(x, e):
    return x[:, 0] * (x[:, 1] + 2) + 0.3 * e


def noise(x, e):
    return e


def standardise(x):
    """x whitened by the symmetric root of its covariance, and that root."""
    values, vectors = np.linalg.eigh(np.cov(x.T, bias=True))
    root = vectors / np.sqrt(values) @ vectors.T
    return (x - x.mean(axis=0)) @ root, root


def highs(x, y, tau=0.5, weights=1.0):
    """The coefficients and the least check loss of y on a constant and x."""
    design, weights = np.c_[np.ones(len(y)), x], np.broadcast_to(weights, len(y))
    bounds = np.outer(weights, [tau - 1, tau])
    found = linprog(-y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=bounds)
    return -found.eqlin.marginals, -found.fun


def assert_level(pvalues, low=0.03, high=0.07):
    """The rate of rejection at 5% is not shown, at 0.1%, to lie outside (low, high). There must be
    enough draws that a rate of over a fifth would fail."""
    rejected, count = np.sum(np.less_equal(pvalues, 0.05)), np.size(pvalues)
    most = binom.isf(0.001, count, high)
    assert most <= count / 5, f"{count} draws are too few"
    assert binom.ppf(0.001, count, low) <= rejected <= most, rejected / count

"""The simulation models of Yang (2016) and of Sriram and Iaci (2023), with their constants."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import log_ndtr, ndtr

from . import checks
from .errors import SDRError
from .numerics.arrays import Array

# Most of the models have ten predictors.
_MOST_ROWS = checks.MAX_VALUES // 10

Draw = tuple[Array, Array, Array]
"""Predictors (n, p), the response (n,), and a basis of the central subspace (p, d)."""


class Simulation(NamedTuple):
    """`data` has columns y, x1, x2, ...; `basis` is orthonormal, predictors by directions."""

    data: pd.DataFrame
    basis: pd.DataFrame

    @property
    def formula(self) -> str:
        return "y ~ " + " + ".join(self.basis.index)


def _basis(p: int, *directions: list[int]) -> Array:
    """Each direction is the sum of the listed predictors."""
    return np.array([np.eye(p)[list(columns)].sum(axis=0) for columns in directions]).T


def _correlated(rng: Generator, n: int, p: int, least: int) -> Array:
    lags = np.arange(checks.integer("p", p, least, checks.MAX_PREDICTORS))
    return rng.standard_normal((n, p)) @ np.linalg.cholesky(0.5 ** np.abs(lags - lags[:, None])).T


def _model_1(rng: Generator, n: int, p: int = 10) -> Draw:
    x = _correlated(rng, n, p, 2)
    y = 3 * np.sin(x[:, 0]) + 3 * np.sin(x[:, -1]) + 0.1 * rng.standard_normal(n)
    return x, y, _basis(p, [0], [-1])


def _model_2(rng: Generator, n: int, p: int = 10) -> Draw:
    x = _correlated(rng, n, p, 4)
    y = np.sign(x[:, 0] + x[:, -1]) * np.exp(x[:, 1] + x[:, -2]) + 0.1 * rng.standard_normal(n)
    return x, y, _basis(p, [0, -1], [1, -2])


def _model_3(rng: Generator, n: int, p: int = 10) -> Draw:
    x = _correlated(rng, n, p, 5)
    y = (x[:, 0] + x[:, -1]) ** 2 + x[:, 1] + x[:, -2] + (x[:, 2] + 1) ** 2 * rng.standard_normal(n)
    return x, y, _basis(p, [0, -1], [1, -2], [2])


_MARGINS: dict[str, Callable[[Array], Array]] = {
    "uniform": ndtr,
    "chi2": lambda w: -2 * log_ndtr(-w),
    "cauchy": lambda w: np.tan(np.pi * (ndtr(w) - 0.5)),
}


def _model_4(rng: Generator, n: int, p: int = 10, margins: str = "cauchy") -> Draw:
    w, y, basis = _model_1(rng, n, p)
    return _MARGINS[checks.choice("margins", margins, _MARGINS)](w), y, basis


def _noise(rng: Generator, n: int, error: str, normal_sd: float) -> Array:
    if checks.choice("error", error, ("normal", "cauchy")) == "normal":
        return normal_sd * rng.standard_normal(n)
    return 0.1 * rng.standard_cauchy(n)


def _illustration(rng: Generator, n: int, error: str = "normal", curved: bool = False) -> Draw:
    first = rng.uniform(size=n)
    second = (np.log(first) if curved else first) + rng.uniform(-0.3, 0.3, n)
    return np.c_[first, second], np.log(first) + _noise(rng, n, error, 0.1), _basis(2, [0])


def _example_1(rng: Generator, n: int) -> Draw:
    x = rng.standard_normal((n, 2))
    return x, x[:, 0] ** 2 + 0.1 * rng.standard_cauchy(n), _basis(2, [0])


def _example_2(rng: Generator, n: int, p: int = 2) -> Draw:
    x = rng.uniform(0, 3, (n, checks.integer("p", p, 2, checks.MAX_PREDICTORS)))
    x[:, 1] = np.sin(x[:, 0]) + rng.uniform(-0.3, 0.3, n)
    y = np.sin(x[:, 0] - x[:, 1]) + 0.2 * rng.standard_t(2, n)
    return x, y, _basis(p, [0]) - _basis(p, [1])


def _example_3(rng: Generator, n: int, error: str = "normal") -> Draw:
    x = rng.uniform(size=(n, 4))
    basis = np.array([[0.6], [0], [0], [0.8]])
    x[:, 3] = -np.log(x[:, 0]) + rng.uniform(-0.3, 0.3, n)
    return x, np.exp(0.5 * x @ basis[:, 0] + 1) + 0.1 * _noise(rng, n, error, 1), basis


def _contaminated(rng: Generator, n: int, contamination: float) -> Array:
    if contamination != 0:
        checks.fraction("contamination", contamination)
    return np.where(
        rng.uniform(size=n) < contamination, rng.uniform(0, 20, n), rng.normal(0, 0.3, n)
    )


def _study_1(rng: Generator, n: int, contamination: float = 0.1) -> Draw:
    x = rng.standard_normal((n, 10))
    x[:, :3] = rng.standard_t([25, 5, 5], (n, 3))
    x[:, [5, 7, 8]] = rng.gamma([4, 1.5, 3], [1, 2, 2], (n, 3))
    return x, x[:, 0] * (x[:, 1] + 1) + _contaminated(rng, n, contamination), _basis(10, [0], [1])


def _study_2(rng: Generator, n: int, contamination: float = 0.1, gamma: str = "scale") -> Draw:
    power = 1 if checks.choice("gamma", gamma, ("scale", "rate")) == "scale" else -1
    x = rng.standard_normal((n, 10))
    x[:, [1, 4, 5]] = rng.standard_t([15, 20, 25], (n, 3))
    x[:, [0, 3, 7, 8]] = rng.gamma([4, 1.5, 10, 3], [3.0**power, 2, 2.0**power, 2], (n, 4))
    y = x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2) + _contaminated(rng, n, contamination)
    return x, y, _basis(10, [0], [1])


_MODELS: dict[str, Callable[..., Draw]] = {
    "model-1": _model_1,
    "model-2": _model_2,
    "model-3": _model_3,
    "model-4": _model_4,
    "illustration": _illustration,
    "example-1": _example_1,
    "example-2": _example_2,
    "example-3": _example_3,
    "study-1": _study_1,
    "study-2": _study_2,
}
_ROMAN = {"I": "model-1", "II": "model-2", "III": "model-3", "IV": "model-4"}


def simulate(name: str, n: int = 100, rng: int | Generator = 0, **options: Any) -> Simulation:
    """Draw a sample from one of the papers' models.

    Parameters
    ----------
    name : str
        From Yang (2016): "model-1" to "model-4" (also "I" to "IV"), "illustration", and
        "example-1" to "example-3". From Sriram and Iaci (2023): "study-1" and "study-2".
    n : int
        The number of rows.
    rng : int or Generator
        Seeds the sample.
    **options
        `p` (the models and example 2); `margins`, "uniform", "chi2" or "cauchy" (model 4);
        `error`, "normal" or "cauchy" (the illustration and example 3); `curved` (the
        illustration's modified setting); `contamination` (the studies); `gamma`, whether the
        second parameter of study 2's gamma variables is a "scale" or a "rate".

    Returns
    -------
    Simulation
        The pair (`data`, `basis`), which also has a `formula`.

    Examples
    --------
    >>> data, basis = simulate("model-2", 400, rng=1)
    >>> data.shape, basis.shape
    ((400, 11), (10, 2))
    """
    model = _MODELS[checks.choice("name", _ROMAN.get(name, name), _MODELS)]
    for option in options:
        checks.choice("option", option, list(inspect.signature(model).parameters)[2:] or ["none"])
    if not isinstance(rng, Generator):
        rng = np.random.default_rng(checks.seed(rng))
    if checks.integer("n", n, 1) > _MOST_ROWS:
        raise SDRError(f"n={n:,} is above the limit of {_MOST_ROWS:,}.")
    x, y, basis = model(rng, n, **options)
    names = [f"x{j + 1}" for j in range(x.shape[1])]
    return Simulation(
        pd.DataFrame(np.column_stack([y, x]), columns=["y", *names]),
        pd.DataFrame(basis / np.linalg.norm(basis, axis=0), names).rename(
            columns=lambda j: f"Dir{j + 1}"
        ),
    )

"""Student's t for estimates whose variances have some degrees of freedom."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from .arrays import Array

COLUMNS = ["estimate", "std_error", "lower", "upper", "pvalue"]
# With fewer degrees of freedom, one unit holds nearly all that is known of an estimate, and cannot
# also show its error.
_LEAST_DF = 0.5


def critical_value(units: int, level: float) -> float:
    """The standard errors to either side of the estimate that make an interval of this level."""
    return float(stdtrit(max(units - 1, 1), 0.5 + level / 2))


def _known(dfs: Array) -> Array:
    """NaN where there are too few."""
    return np.where(dfs >= _LEAST_DF, dfs, np.nan)


def t_critical(dfs: Array, level: float) -> Array:
    return stdtrit(_known(dfs), 0.5 + level / 2)


def t_pvalue(estimate: Array, std_error: Array, dfs: Array) -> Array:
    return 2 * stdtr(_known(dfs), -np.abs(estimate) / (std_error + 1e-300))


def t_table(summaries: Sequence[Array] | Array, level: float) -> Array:
    """(estimates, `COLUMNS`), from the estimates, their errors and their degrees of freedom."""
    estimate, std_error, df = summaries
    std_error = np.where(df >= _LEAST_DF, std_error, np.nan)
    margin = t_critical(df, level) * std_error
    pvalue = t_pvalue(estimate, std_error, df)
    # Adding zero turns -0.0 into 0.0.
    return np.transpose([estimate + 0.0, std_error, estimate - margin, estimate + margin, pvalue])


def wald_pvalue(estimate: Array, covariance: Array, units: float) -> float:
    """By Hotelling's T², which allows for a covariance estimated from few units."""
    k = len(estimate)
    if units <= k:
        return np.nan
    sd = np.sqrt(covariance.diagonal()) + 1e-300
    solved = np.linalg.lstsq(covariance / sd / sd[:, None], estimate / sd)[0]
    return float(fdtrc(k, units - k, estimate / sd @ solved * (units - k) / (k * (units - 1))))


def joint_pvalue(estimate: Array, errors: Array, dfs: Array, units: int) -> float:
    """Wald's test, from deviations (r, estimates) whose cross-products sum to the covariance.

    Estimates that rest on different units pool their degrees of freedom, as far as there are
    units. Any that has too few of its own is left out.
    """
    known = dfs >= _LEAST_DF
    if not known.any():
        return np.nan
    pooled = min(known.sum() ** 2 / (1 / dfs[known]).sum(), max(units - 1, 1))
    return wald_pvalue(estimate[known], errors[:, known].T @ errors[:, known], pooled + 1)

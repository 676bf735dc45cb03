"""The intervals of a file of format version 1, at a level other than the one that it stores.

They reach zero wherever a term's test is not significant, and hold the method's own estimate.
"""

import numpy as np

from ..numerics.arrays import Array
from ..numerics.student import critical_value, two_sided_pvalue


def effect_columns(summaries: Array, units: int, level: float) -> Array:
    """(effects, 5), from each one's estimate, the index model's, its error and the term's test."""
    estimate, centre, std_error, term_pvalue = summaries
    wald_pvalue = two_sided_pvalue(units, centre, std_error)
    pvalue = np.maximum(wald_pvalue, np.where(estimate * centre > 0, term_pvalue, 1.0))
    margin = critical_value(units, level) * std_error
    held = np.where(pvalue > 1 - level, 0, estimate)
    lower = np.minimum.reduce([centre - margin, estimate, held])
    upper = np.maximum.reduce([centre + margin, estimate, held])
    error = np.hypot(std_error, estimate - centre)
    return np.transpose([estimate + 0.0, error, lower, upper, pvalue])

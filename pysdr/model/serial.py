"""Whether rows that were fitted as independent depend on their neighbours."""

import numpy as np

from ..sample.sample import Sample
from ..smooth.stages import RESIDENT_ROWS
from .fit import Fit

# In standard errors, which independent rows pass once in a thousand fits.
_CLEAR = 3.1
# Less than this adds at most a tenth to a standard error, however many rows show it.
_MATERIAL = 0.1


def serial_correlation(fit: Fit) -> float | None:
    """The correlation of each row's score with the next row's, if it is clear and material.

    The order of rows that were sorted by their response says nothing.
    """
    source = fit.model.source
    if not (isinstance(source, Sample) and source.units is None and fit.model.has_analysis):
        return None
    rows = fit.model.analysis.source.stored
    rows = rows.take(np.arange(min(len(rows), RESIDENT_ROWS)), compact=False)
    steps = np.diff(rows.y[:, 0])
    if (steps >= 0).all() or (steps <= 0).all():
        return None
    scores = fit.model.analysis.chosen.location_scores(rows)
    products = scores[1:] * scores[:-1]
    found = float(products.sum() / (scores @ scores + 1e-300))
    is_clear = products.sum() > _CLEAR * np.linalg.norm(products)
    return found if is_clear and found > _MATERIAL else None

"""How far a prediction may stray from the values that were fitted.

Away from its rows a spline keeps its last slope, which may be as steep as one stray row made it.
So a location may leave its fitted range only about as far as its overall linear trend does.
"""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Array

# A function may always pass its fitted range by this share of that range, and besides by this
# many times as much as its trend passes its own. A parabola's last slope is twice its mean slope.
_MARGIN = 0.25
_STEEPNESS = 2.0


@dataclass(frozen=True, eq=False)
class Envelope:
    """Of the smooth functions, less the covariates' part in them.

    Attributes
    ----------
    trends : (functions, inputs)
        The least-squares slopes on the indices and the group contrasts.
    trend_range, value_range : (2, functions, 1)
        The least and the greatest of each trend, and of each function, over the fitted rows.
    """

    trends: Array
    trend_range: Array
    value_range: Array

    def excess(self, values: Array, inputs: Array) -> Array:
        """(functions, rows): how far the `values` at those `inputs` lie outside the envelope."""
        trend = self.trends @ inputs
        beyond = _STEEPNESS * (trend - np.clip(trend, *self.trend_range))
        least, greatest = self.value_range
        margin = _MARGIN * (greatest - least)
        floor = least - margin + np.minimum(beyond, 0)
        ceiling = greatest + margin + np.maximum(beyond, 0)
        return values - np.clip(values, floor, ceiling)

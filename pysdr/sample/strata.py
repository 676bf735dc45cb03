"""A survey's strata, within each of which a fixed number of units was drawn."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..numerics.arrays import Array


class Strata(NamedTuple):
    """The stratum of each unit, and the number of units that were `drawn` in each stratum. Those
    include any that have no row in the fit, as in a subpopulation."""

    codes: Array
    drawn: Array

    def centred(self, values: Array, copies: Array) -> Array:
        """Each unit's `values` (k, units), less what its stratum shares.

        Their squares sum to the variance of the total under sampling with replacement, with zeros
        for the units that are absent. A lone unit is left as it is, which overstates that.
        """
        codes, drawn = self
        members = sparse.csr_array((copies, (codes, np.arange(len(codes)))))
        present = members.sum(axis=1)
        means = (members @ values.T).T / np.maximum(present, 1e-300)
        drawn = drawn[: len(present)]
        shares = (drawn > 1) * (1 - np.sqrt(np.maximum(1 - present / np.maximum(drawn, 1), 0)))
        factors = np.sqrt(drawn / np.maximum(drawn - 1, 1))
        return (values - (means * shares)[:, codes]) * factors[codes]

    def free_units(self, copies: Array) -> float:
        """How many units of one stratum would give a variance as many degrees of freedom."""
        drawn = self.drawn[self.codes]
        means = copies @ ((drawn > 1) / drawn)
        return float(copies.sum() - max(means - 1, 0))

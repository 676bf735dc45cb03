"""The basis without each observation."""

import numpy as np

from .. import checks
from ..errors import SDRError
from ..methods.base import Estimate, Method
from ..numerics.arrays import Array
from ..numerics.sample import Source
from ..progress import track

_MOST_REFITTED = 20_000


def deleted_bases(
    method: Method, source: Source, estimate: Estimate, exact: bool, seed: int
) -> Array:
    """(n, p, d), in the order of `source.rows`. NaN where no fit is possible without the row."""
    checks.room(source.n * estimate.basis.size, "Influence", "Fit a sample of the rows.")
    rows = source.rows
    if estimate.basis.shape[1] == source.p:
        return np.tile(estimate.basis, (len(rows), 1, 1))
    bases = None if exact else method.leave_one_out(source, estimate)
    alone = np.zeros(len(rows), bool)
    if not method.penalised:
        sizes = source.n if rows.groups is None else np.bincount(rows.groups)[rows.groups]
        alone = np.vecdot(rows.z, rows.z) / source.n + 1 / sizes > 1 - 1e-8
    if bases is None:
        method.limit(source.n, _MOST_REFITTED, "rows to refit", "Use exact=False, or fewer rows.")
        bases, every = np.empty((len(rows), *estimate.basis.shape)), np.arange(len(rows))
        for i in track(np.flatnonzero(~alone).tolist(), "Refitting"):
            try:
                bases[i] = method.refit(rows.pick(np.delete(every, i)), estimate, seed)
            except SDRError:
                alone[i] = True
    bases[alone] = np.nan
    return bases

"""A folded fit: the sample, the bases on both sides, and the tests of entries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import checks
from ..errors import SDRError, Unavailable
from ..inference.entries import SPARE_ROWS, entry_test
from ..methods.folding import Criterion, Folding
from ..methods.inverse.sliced import Sliced
from ..numerics.arrays import Array
from ..numerics.linalg import independent, varies
from ..numerics.subspaces import span
from ..sample.sample import Sample

TESTS = ("robust", "permutation")


@dataclass(frozen=True, eq=False)
class FoldedFit:
    """`sample` holds the entries, row by row. The masks are as in `Criterion.of`."""

    sample: Sample
    method: Sliced
    ridge: float
    seed: int
    varying: Array
    spanning: Array
    folding: Folding

    @classmethod
    def of(
        cls,
        sample: Sample,
        shape: tuple[int, int],
        method: Sliced,
        d: tuple[int, int],
        ridge: float,
        seed: int,
    ) -> FoldedFit:
        sample = _sliced(sample, method)
        covariance = sample.standard.covariance
        varying = varies(np.diag(covariance), sample.moments.mean).reshape(shape)
        _check_sizes(sample, varying, d, ridge)
        _check_slices(sample, method, d)
        spanning = varying.copy()
        if not ridge:
            spanning[varying] = independent(covariance[np.ix_(varying.ravel(), varying.ravel())])
        criterion = Criterion.of(sample.moments, method.kernel, varying, spanning, ridge)
        found = criterion.maximum(d, seed)
        found = replace(found, left=_presented(found.left), right=_presented(found.right))
        return cls(sample, method, ridge, seed, varying, spanning, found)

    @property
    def d(self) -> tuple[int, int]:
        return self.folding.left.shape[1], self.folding.right.shape[1]

    def reduce(self, entries: Array) -> Array:
        """(n, d1, d2) from (n, rows * columns)."""
        return ((entries - self.sample.moments.mean) @ self.folding.basis).reshape(-1, *self.d)

    def test(self, hypotheses: Sequence[Array], name: str, n_resamples: int) -> pd.DataFrame:
        """Test each mask of entries. One whose entries are all constant gets no p-value."""
        self._check_testable()
        tested = {i: mask & self.varying for i, mask in enumerate(hypotheses)}
        tested = {i: mask for i, mask in tested.items() if mask.any()}
        masks = list(tested.values())
        if not masks:
            found = {"statistic": np.zeros(0), "pvalue": np.zeros(0)}
        elif name == "robust":
            found = entry_test(self.sample, self.varying, masks, self.d)
        else:
            source = self.sample.select(np.flatnonzero(self.varying))
            columns = [np.flatnonzero(mask[self.varying]) for mask in masks]
            rng = np.random.default_rng(self.seed)
            found = self.method.permuted_terms(source, columns, n_resamples, rng)
        return pd.DataFrame(found, list(tested)).reindex(range(len(hypotheses)))

    def _check_testable(self) -> None:
        entries = np.flatnonzero(self.varying)
        if self.sample.n < len(entries) + SPARE_ROWS:
            raise Unavailable(
                f"The tests need {SPARE_ROWS} more observations than entries, and there are "
                f"{self.sample.n:,} for {len(entries):,}. Average neighbouring rows or columns."
            )
        aliased = entries[~independent(self.sample.standard.covariance[np.ix_(entries, entries)])]
        if len(aliased):
            positions = (divmod(int(entry), self.varying.shape[1]) for entry in aliased)
            raise Unavailable(
                "No entry can be tested given others that determine it, as in a symmetric matrix. "
                f"Set these entries of X to zero: {checks.listing(positions, 5)}."
            )


def _sliced(sample: Sample, method: Sliced) -> Sample:
    """By default, as many slices as the method would take for the columns of a square matrix."""
    if method.slices is None and not sample.classes[0]:
        count = method.default_slices(sample.n, math.isqrt(sample.p))
        method = replace(method, slices=max(int(count), 2))
    sliced = method.prepare(sample)
    assert isinstance(sliced, Sample)
    return sliced


def _check_sizes(sample: Sample, varying: Array, d: tuple[int, int], ridge: float) -> None:
    counts = int(varying.any(axis=1).sum()), int(varying.any(axis=0).sum())
    if d[0] > counts[0] or d[1] > counts[1]:
        raise SDRError(
            f"d={d} is too large: X varies in only {counts[0]} rows and {counts[1]} columns."
        )
    if not ridge and sample.n <= varying.sum() + 1:
        raise SDRError(
            f"X has {varying.sum():,} entries that vary, and only {sample.n:,} observations. "
            "Give ridge=1, or average neighbouring rows or columns."
        )


def _check_slices(sample: Sample, method: Sliced, d: tuple[int, int]) -> None:
    """Each contrast of slice means is one matrix, whose rank cannot pass the smaller d."""
    contrasts = len(sample.slice_groups) - 1
    if not method.form.second and max(d) > contrasts * min(d):
        raise SDRError(
            f"method='sir' cannot find d={d} from {contrasts + 1} slices or classes. "
            "Give a smaller d, or use method='dr'."
        )


def _presented(basis: Array) -> Array:
    """Orthonormal columns, each with its largest loading positive."""
    columns = span(basis)
    largest = columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])]
    return columns * np.sign(largest) + 0.0

"""SIR, SAVE and directional regression, from one set of slice moments."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...numerics.arrays import Array
from ...numerics.linalg import ALIASED, leading
from ...sample.moments import Moments, Standard
from ...sample.needs import Needs
from ...sample.sample import Sample, Source
from ..protocols import Columns, Deleted, Estimate, Method, MethodInfo, Spectrum, lacks
from . import coordinate_tests, dimension_tests, influence_functions
from .coordinate_tests import Form
from .deletion import Deletion
from .influence_functions import SliceRows
from .kernel import DEFAULT_MAX_D, KernelMethod
from .permutation_tests import permutation_test
from .ridge import FitsStandard, with_ridge
from .slices import MOST_DEFAULT_SLICES, SLICEABLE, contrasts, slice_facts

_ACCEPTS = SLICEABLE | Needs.PARTITIONS | Needs.SAMPLING_WEIGHTS | Needs.CENSORING
# Our defaults for second moments: the fewest rows in a slice, and the slices wanted in short data.
_LEAST_SLICE_ROWS = 16
_WANTED_SLICES = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class SlicedEstimate(Estimate):
    """The kernel of `method` acts on the moments of `source`, standardised with `ridge`."""

    source: Source
    method: Sliced
    ridge: float = 0.0

    def leave_one_out(self) -> Deleted:
        method = self.method
        deletion = Deletion(self.source.stored, method.kernel, method.influence, self.d, self.ridge)
        return Deleted(deletion.bases())


@dataclass(frozen=True)
class Sliced(FitsStandard, KernelMethod):
    """A kernel of the slice moments. With the option `ridge`, `of` gives a `Ridge` instead."""

    ridge: float | str | None = None

    form: ClassVar[Form]

    @classmethod
    def of(cls, **options: Any) -> Method:
        ridge = options.pop("ridge", None)
        return with_ridge(cls(**options), ridge)

    @abstractmethod
    def kernel(self, standard: Standard) -> Array: ...

    @abstractmethod
    def influence(self, rows: SliceRows) -> Array:
        """The influence function of the kernel."""

    def max_d(self, source: Source) -> int:
        return min(source.p, source.n - 1)

    def fit(self, source: Source, d: int, seed: int) -> SlicedEstimate:
        return self.fit_standard(source, source.standard, d)

    def fit_standard(
        self, source: Source, standard: Standard, d: int, ridge: float = 0.0
    ) -> SlicedEstimate:
        """The fit, given the moments of `source` once they are standardised with `ridge`."""
        eigenvalues, vectors = leading(self.kernel(standard))
        alone = source.slice_sizes.min() < 2
        return SlicedEstimate(
            basis=standard.whitening @ vectors[:, :d],
            eigenvalues=np.maximum(eigenvalues, 0),
            facts=slice_facts(source, standard.moments.counts),
            notes=("A slice has only one row, and so no spread.",) if alone else (),
            source=source,
            method=self,
            ridge=ridge,
        )

    def kernels(self, rows: Sample, x: Array, drawn: Array) -> Array:
        parts = np.split(x, np.cumsum(np.bincount(rows.labels))[:-1], axis=1)
        products = np.empty((len(x), len(parts), rows.p + 1, rows.p + 1))
        for h, part in enumerate(parts):
            products[:, h, 0, 0] = part.shape[1]
            products[:, h, 0, 1:] = products[:, h, 1:, 0] = np.ones(part.shape[1]) @ part
            products[:, h, 1:, 1:] = part.mT @ part
        # A resample can leave a rare level out. The floor lets it count for nothing.
        moments = Moments(np.zeros(rows.p), products)
        return self.kernel(moments.standardise(rows.slice_groups, ALIASED))

    def eigensystem(self, source: Source) -> tuple[Array, Array]:
        return leading(self.kernel(source.standard))

    @property
    def dimension_notes(self) -> tuple[str, ...]:
        return ()

    def coordinate_test(
        self, source: Source, hypotheses: Sequence[Array], d: int | None
    ) -> Columns:
        if d is not None and self.form.second:
            raise lacks(self, "coordinate test given d", "Use method='sir', 'ire' or 'pfc'.")
        return coordinate_tests.asymptotic(source, hypotheses, self.form, d)

    def permuted_terms(
        self,
        source: Source,
        hypotheses: Sequence[Array],
        n_resamples: int,
        rng: np.random.Generator,
    ) -> Columns:
        return permutation_test(source, hypotheses, self.form, n_resamples, rng)


def _mean_square(shares: Array, matrices: Array) -> Array:
    """The mean over slices of the square of a symmetric matrix."""
    stacked = np.sqrt(shares)[..., None, None] * matrices
    stacked = stacked.reshape(*stacked.shape[:-3], -1, stacked.shape[-1])
    return stacked.mT @ stacked


@dataclass(frozen=True)
class SIR(Sliced):
    """Li (1991). With groups, Chiaromonte, Cook and Li (2002)."""

    info = MethodInfo("sir", "sliced inverse regression", _ACCEPTS | Needs.GROUPS, DEFAULT_MAX_D)
    form = Form(first=1, second=0)

    def kernel(self, standard: Standard) -> Array:
        return standard.between

    def influence(self, rows: SliceRows) -> Array:
        return influence_functions.sir(rows)

    def max_d(self, source: Source) -> int:
        return min(source.p, contrasts(source))

    def spectrum(self, source: Source) -> Spectrum:
        values = self.scaled(source, self.eigensystem(source)[0])
        return Spectrum(values, df=contrasts(source), scale=1)

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        return dimension_tests.sir(source, *self.eigensystem(source), nulls)


@dataclass(frozen=True)
class SecondMoments(Sliced):
    def default_slices(self, n: float, p: int) -> float:
        """Each slice needs enough rows for a covariance matrix."""
        affordable = n / max(_LEAST_SLICE_ROWS, 2 * p)
        wanted = max(_WANTED_SLICES, np.sqrt(n / p) / 2)
        return min(affordable, wanted, MOST_DEFAULT_SLICES)

    def spectrum(self, source: Source) -> Spectrum:
        values = self.scaled(source, self.eigensystem(source)[0])
        df = contrasts(source) * (source.p + 1) / 2
        return Spectrum(values, df, scale=2 * self.form.second)


@dataclass(frozen=True)
class SAVE(SecondMoments):
    """Cook and Weisberg (1991)."""

    info = MethodInfo(
        "save", "sliced average variance estimation", _ACCEPTS | Needs.GROUPS, DEFAULT_MAX_D
    )
    form = Form(first=0, second=1, centred=True)

    def kernel(self, standard: Standard) -> Array:
        return _mean_square(standard.shares, standard.excess)

    def influence(self, rows: SliceRows) -> Array:
        return influence_functions.save(rows)

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        return dimension_tests.save(source, self.eigensystem(source)[1], nulls)


@dataclass(frozen=True)
class DR(SecondMoments):
    """Li and Wang (2007)."""

    info = MethodInfo("dr", "directional regression", _ACCEPTS, DEFAULT_MAX_D)
    form = Form(first=4, second=2)

    def kernel(self, standard: Standard) -> Array:
        """Theorem 1.3.4 of Yang (2016)."""
        means = standard.between
        trace = np.trace(means, axis1=-2, axis2=-1)[..., None, None]
        seconds = _mean_square(standard.shares, standard.second_moments)
        return 2 * (seconds + means @ means + trace * means)

    def influence(self, rows: SliceRows) -> Array:
        return influence_functions.dr(rows)

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        return dimension_tests.dr(source, *self.eigensystem(source), nulls)

"""Methods whose directions are the leading eigenvectors of a kernel matrix."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...numerics.arrays import BLOCK_VALUES, Array, blocks
from ...numerics.linalg import complement
from ...progress import track
from ...sample.resampling import permutations
from ...sample.sample import Sample, Source
from ..fitting import nested_path
from ..protocols import Columns, Method, Spectrum
from ..residual_permutation import Statistic, Stratum, permutation_test
from .coordinate_tests import residual_basis

# A fit gives every eigenvector at once, so a rule can afford to try more of them.
DEFAULT_MAX_D = 6
# Our default, at which a p-value near 0.05 has a standard error of 0.01.
_PERMUTATIONS = 500

Draw = Callable[[Sample, int], tuple[Array, Array]]
"""For `count` resamples: the rows that give the response with the leading directions, and
those that give the trailing directions."""


@dataclass(frozen=True)
class KernelMethod(Method):
    """A subclass gives its kernel for a stack of predictor matrices, which is all that the
    permutation and bootstrap tests need."""

    @abstractmethod
    def kernels(self, rows: Sample, x: Array, drawn: Array) -> Array:
        """The kernel for each (n, p) matrix of the stack `x`, once that is whitened.

        `rows` is ordered by slice. `drawn` (count or 1, n) says which of them give each matrix
        its responses, and leaves every slice in its place.
        """

    @abstractmethod
    def spectrum(self, source: Source) -> Spectrum: ...

    def scaled(self, source: Source, eigenvalues: Array) -> Array:
        """Any kernel's eigenvalues, on the scale of `spectrum`."""
        return np.maximum(eigenvalues, 0)

    def path(self, source: Source, most: int, seed: int) -> list[Array]:
        return nested_path(self, source, most, seed)

    @property
    def default_permutations(self) -> int:
        return _PERMUTATIONS

    @property
    def permutation_notes(self) -> tuple[str, ...]:
        return ()

    def permuted_dimension(
        self, source: Source, null: int, n_resamples: int, rng: np.random.Generator
    ) -> tuple[float, Array]:
        """Permute the directions after the first `null` (Cook and Yin 2001)."""

        def draw(rows: Sample, count: int) -> tuple[Array, Array]:
            return np.arange(len(rows))[None], permutations(rng, count, len(rows), rows.groups)

        return self._resampled_dimension(source, null, n_resamples, draw)

    def bootstrapped_dimension(
        self, source: Source, null: int, n_resamples: int, rng: np.random.Generator
    ) -> tuple[float, Array]:
        """Resample the response with the first `null` directions, and the others apart from them
        (Nordhausen, Oja and Tyler 2022). Slices keep their sizes, and groups their rows."""

        def draw(rows: Sample, count: int) -> tuple[Array, Array]:
            groups = rows.slice_groups[rows.labels]
            return _within(rows.labels, count, rng), _within(groups, count, rng)

        return self._resampled_dimension(source, null, n_resamples, draw)

    def _resampled_dimension(
        self, source: Source, null: int, n_resamples: int, draw: Draw
    ) -> tuple[float, Array]:
        """n times the sum of the eigenvalues after the first `null`: observed, and resampled."""
        n = source.n
        p = source.p
        rows = _by_slice(source)
        x = (rows.x - source.moments.mean) @ self.fit(source, p, 0).basis
        leading = np.ascontiguousarray(x[:, :null])
        trailing = np.ascontiguousarray(x[:, null:])

        def eigenvalues(drawn: Array, drawn_apart: Array) -> Array:
            stack = np.empty((len(drawn_apart), n, p))
            stack[..., :null] = leading.take(drawn, axis=0)
            stack[..., null:] = trailing.take(drawn_apart, axis=0)
            return np.linalg.eigvalsh(self.kernels(rows, stack, drawn))

        as_observed = np.arange(n)[None]
        found = [eigenvalues(as_observed, as_observed)]
        values_per_draw = p * (n + p * len(rows.slice_groups))
        batches = blocks(n_resamples, BLOCK_VALUES // values_per_draw)
        for batch in track(batches, f"Resampling, d = {null}"):
            found.append(eigenvalues(*draw(rows, batch.stop - batch.start)))
        smallest = np.sort(self.scaled(source, np.concatenate(found)))[:, : p - null]
        statistics = n * smallest.sum(axis=1)
        return float(statistics[0]), statistics[1:]

    def permuted_terms(
        self,
        source: Source,
        hypotheses: Sequence[Array],
        n_resamples: int,
        rng: np.random.Generator,
    ) -> Columns:
        rows = _by_slice(source)

        def strata(columns: Array) -> list[Stratum]:
            directions = residual_basis(rows.standard, columns)[0]
            tested = rows.z @ directions
            others = rows.z @ complement(directions)
            return [Stratum(tested, others, self.term_statistic(rows, others), rows.groups)]

        return permutation_test(hypotheses, strata, n_resamples, rng)

    def term_statistic(self, rows: Sample, others: Array) -> Statistic:
        """n times the trace of the scaled kernel along whitened residuals on the `others`."""
        n, q = others.shape

        def along(u: Array) -> Array:
            z = np.concatenate([np.broadcast_to(others, (len(u), n, q)), u.mT], axis=2)
            values, vectors = np.linalg.eigh(self.kernels(rows, z, np.arange(n)[None]))
            return n * np.vecdot(self.scaled(rows, values), (vectors[:, q:] ** 2).sum(axis=1))

        return lambda u: np.concatenate(
            [along(u[some]) for some in blocks(len(u), BLOCK_VALUES // rows.x.size)]
        )


def _by_slice(source: Source) -> Sample:
    return source.rows.take(np.argsort(source.rows.labels, kind="stable"))


def _within(strata: Array, count: int, rng: np.random.Generator) -> Array:
    """(count, n) rows, each drawn with replacement from its own stratum. `strata` is sorted."""
    sizes = np.bincount(strata)
    starts = np.cumsum(sizes) - sizes
    return starts[strata] + (rng.random((count, len(strata))) * sizes[strata]).astype(np.intp)

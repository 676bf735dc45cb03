"""The parameters of an index model.

The vector of parameters holds each smooth function's coefficients in turn, and then the tangent
coordinates T, (d, p - d), of the directions B + complement(B) T'.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ..numerics.arrays import Array
from ..numerics.linalg import complement
from .families import Family
from .spline import REACH

# Prior precisions, for standardised inputs. A standard deviation of 10 keeps the log odds of
# separable classes finite and hardly moves any other fit; a log scale seldom has a slope over 1.
_LINEAR_PRECISION = 0.01
_SCALE_SLOPE_PRECISION = 2.0
# Where nothing can separate, an effect may be of any size.
_FLAT_PRECISION = 1e-8
# Levenberg's damping of the directions: as if each step had a prior sd of half a radian.
_DAMPING = 4.0


@dataclass(frozen=True, eq=False)
class Smooth:
    """One function: `coefficients` on a constant, the indices, the group, the covariates, and
    then the spline's `height_basis`. `smoothing` multiplies the spline's roughness, and
    `design_effect` is the factor by which clustering raises its coefficients' variance. With
    `is_flat`, the coefficients before the spline's have almost no prior."""

    is_scale: bool
    height_basis: Array
    smoothing: float
    coefficients: Array
    design_effect: float = 1.0
    is_flat: bool = False

    @property
    def linear(self) -> int:
        """The number of coefficients before the spline's."""
        return len(self.coefficients) - self.height_basis.shape[1]

    @cached_property
    def precisions(self) -> Array:
        """The diagonal of the penalty."""
        found = np.full(len(self.coefficients), self.smoothing)
        found[: self.linear] = _SCALE_SLOPE_PRECISION if self.is_scale else _LINEAR_PRECISION
        found[0] = _LINEAR_PRECISION
        if self.is_flat:
            found[: self.linear] = _FLAT_PRECISION
        return found

    @cached_property
    def heights(self) -> Array:
        """At the first so many of the model's knots."""
        return self.height_basis @ self.coefficients[self.linear :]


@dataclass(frozen=True, eq=False)
class Model:
    """The indices are `directions`' z, and `smooths` follow the `families` in order.

    The columns of `directions` (p, d) are not orthonormal: they are longer along the indices in
    which the functions bend more, so that one penalty suits them all. Under a null hypothesis
    they stay orthogonal to the columns of `excluded`. The splines see indices that are compressed
    beyond `reach`.
    """

    families: tuple[Family, ...]
    directions: Array
    knots: Array
    smooths: tuple[Smooth, ...]
    excluded: Array
    reach: float = REACH

    @property
    def d(self) -> int:
        return self.directions.shape[1]

    @cached_property
    def others(self) -> Array:
        """(p, p - d): the directions that the indices leave out."""
        return complement(np.hstack([self.directions, self.excluded]))

    @property
    def n_others(self) -> int:
        return len(self.directions) - self.d - self.excluded.shape[1]

    @cached_property
    def blocks(self) -> list[slice]:
        """Where each function's coefficients lie among the parameters."""
        return _consecutive([len(smooth.coefficients) for smooth in self.smooths])

    @cached_property
    def tangent(self) -> slice:
        """Where the tangent coordinates lie among the parameters."""
        return slice(self.blocks[-1].stop, self.blocks[-1].stop + self.d * self.n_others)

    def covariate_blocks(self, count: int) -> list[slice]:
        """Where each function's coefficients on the `count` covariates lie among the parameters."""
        pairs = zip(self.smooths, self.blocks, strict=True)
        ends = [block.start + smooth.linear for smooth, block in pairs]
        return [slice(end - count, end) for end in ends]

    @cached_property
    def spline_blocks(self) -> list[slice]:
        """Where each function's penalised coefficients lie among the parameters."""
        pairs = zip(self.smooths, self.blocks, strict=True)
        return [slice(block.start + smooth.linear, block.stop) for smooth, block in pairs]

    @property
    def n_locations(self) -> int:
        """How many of the functions are not log scales."""
        return sum(not smooth.is_scale for smooth in self.smooths)

    def responses(self) -> Iterator[tuple[Family, slice]]:
        """Each family, with its rows of eta."""
        sizes = [len(family.is_scale) for family in self.families]
        return zip(self.families, _consecutive(sizes), strict=True)

    @property
    def smoothing(self) -> list[float]:
        return [smooth.smoothing for smooth in self.smooths]

    @cached_property
    def parameters(self) -> Array:
        tangent = np.zeros(self.d * self.n_others)
        return np.concatenate([*(smooth.coefficients for smooth in self.smooths), tangent])

    @cached_property
    def precisions(self) -> Array:
        """The diagonal of the penalty on all the parameters, with the damping of the directions."""
        lengths = np.vecdot(self.directions.T, self.directions.T)
        damping = np.repeat(_DAMPING / lengths, self.n_others)
        return np.concatenate([*(smooth.precisions for smooth in self.smooths), damping])

    @property
    def penalty(self) -> float:
        return self.precisions @ self.parameters**2 / 2

    def direction_change(self, step: Array) -> Array:
        """(..., p, d): what steps (..., parameters) add to the directions."""
        shape = (*step.shape[:-1], self.d, self.n_others)
        return self.others @ step[..., self.tangent].reshape(shape).mT

    def embedded(self, vectors: Array) -> Array:
        """Steps or gradients (..., parameters), in coordinates that stay as the directions move."""
        changes = self.direction_change(vectors).reshape(*vectors.shape[:-1], self.directions.size)
        return np.concatenate([vectors[..., : self.tangent.start], changes], axis=-1)

    def projected(self, embedded: Array) -> Array:
        """The reverse of `embedded` for k vectors, less any part that lies within the indices."""
        start = self.tangent.start
        changes = embedded[:, start:].reshape(len(embedded), *self.directions.shape)
        tangent = (changes.mT @ self.others).reshape(len(embedded), self.d * self.n_others)
        return np.concatenate([embedded[:, :start], tangent], axis=1)

    def moved(self, step: Array, smoothing: Sequence[float] | None = None) -> Model:
        """After a step, and with new `smoothing` if that is given."""
        each = zip(self.smooths, self.blocks, smoothing or self.smoothing, strict=True)
        smooths = tuple(
            replace(one, coefficients=one.coefficients + step[block], smoothing=new)
            for one, block, new in each
        )
        directions = self.directions + self.direction_change(step)
        return replace(self, directions=directions, smooths=smooths)


def _consecutive(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

"""What a model gives at some points, and the derivatives of its likelihood on some rows."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..numerics.arrays import Array
from .families import Derivatives, Family
from .model import Model, Smooth
from .rows import Rows, Scratch
from .spline import Compression, distances


class Surface:
    """The smooth functions at some points: `inputs` stacks the indices and the group contrasts."""

    def __init__(
        self,
        model: Model,
        inputs: Array,
        covariates: Array,
        offset: Array | None,
        scratch: Scratch | None = None,
    ):
        self.model = model
        self.inputs = inputs
        self.linear = np.concatenate([np.ones((1, inputs.shape[1])), inputs, covariates])
        self._compression = Compression(inputs[: model.d], model.reach)
        compressed = np.concatenate([self._compression.points, inputs[model.d :]])
        room = (scratch or Scratch()).array(2, len(model.knots), inputs.shape[1])
        self.distances = distances(model.knots, compressed, out=room[0])
        self.kernel = np.square(self.distances, out=room[1])
        self.kernel *= self.distances
        self.eta = np.array([self._value(smooth) for smooth in model.smooths])
        if offset is not None:
            for family, own in model.responses():
                self.eta[own] += np.outer(np.logical_not(family.is_scale), offset / family.unit)

    def _value(self, smooth: Smooth) -> Array:
        trend = smooth.coefficients[: smooth.linear] @ self.linear
        return trend + smooth.heights @ self.kernel[: len(smooth.heights)]

    @property
    def smooth_values(self) -> Array:
        """(functions, rows): eta, less the covariates' part. Any offset stays in."""
        covariates = self.linear[1 + len(self.inputs) :]
        blocks = self.model.covariate_blocks(len(covariates))
        parameters = self.model.parameters
        return self.eta - np.array([parameters[block] for block in blocks]) @ covariates

    @cached_property
    def slopes(self) -> Array:
        """(functions, d, rows): the derivatives of eta in the indices."""
        d = self.model.d
        found = np.empty((len(self.eta), d, self.eta.shape[1]))
        for slope, smooth in zip(found, self.model.smooths, strict=True):
            heights = 3 * smooth.heights
            # The derivative of |t - k|³ is 3 |t - k| (t - k).
            knots = self.model.knots[: len(heights), :d]
            factors = np.concatenate([heights[None], knots.T * heights])
            sums = factors @ self.distances[: len(heights)]
            slope[:] = self._compression.chained(sums[0] * self._compression.points - sums[1:])
            slope += smooth.coefficients[1 : 1 + d, None]
        return found

    @cached_property
    def bases(self) -> list[Array]:
        """For each function, (coefficients, rows): the derivatives of eta in its coefficients."""
        return [
            np.concatenate([self.linear, one.height_basis.T @ self.kernel[: len(one.height_basis)]])
            for one in self.model.smooths
        ]


class Evaluation(Surface):
    """A model on some rows, with the derivatives of its likelihood in the parameters."""

    def __init__(self, model: Model, rows: Rows) -> None:
        inputs = np.concatenate([(rows.root @ model.directions).T @ rows.x, rows.contrasts])
        super().__init__(model, inputs, rows.covariates, rows.offset, rows.scratch)
        self.rows = rows

    def responses(self) -> Iterator[tuple[Family, Array, slice]]:
        for (family, own), target in zip(self.model.responses(), self.rows.targets, strict=True):
            yield family, target, own

    @cached_property
    def log_likelihoods(self) -> Array:
        """Of each row. Several responses count as independent given the indices."""
        each = [one.log_likelihood(target, self.eta[own]) for one, target, own in self.responses()]
        return sum(each[1:], each[0])

    @property
    def log_likelihood(self) -> float:
        return float(self.log_likelihoods @ self.rows.weights)

    @cached_property
    def _derivatives(self) -> list[tuple[slice, Derivatives]]:
        return [
            (own, family.derivatives(target, self.eta[own]))
            for family, target, own in self.responses()
        ]

    @cached_property
    def score(self) -> Array:
        """(functions, rows): the derivatives of each row's log-likelihood in eta."""
        return np.concatenate([derivatives.score for _, derivatives in self._derivatives])

    def times_information(self, shifts: Array) -> Array:
        """Each row's information in eta, times that row's column of `shifts` (functions, rows)."""
        found = np.empty(self.eta.shape)
        for own, (_, diagonal, coupling, sign) in self._derivatives:
            found[own] = diagonal * shifts[own]
            if coupling is not None:
                found[own] += sign * coupling * (coupling * shifts[own]).sum(axis=0)
        return found

    @cached_property
    def own_information(self) -> Array:
        """(functions, rows): the diagonal of each row's information in eta."""
        return np.concatenate(
            [
                diagonal if coupling is None else diagonal + sign * coupling**2
                for _, (_, diagonal, coupling, sign) in self._derivatives
            ]
        )

    @cached_property
    def left_out(self) -> Array:
        """(p - d, rows): the predictors along the directions that the indices leave out."""
        return (self.rows.root @ self.model.others).T @ self.rows.x

    def _tangent_rows(self, slopes: Array) -> Array:
        return (slopes[:, None] * self.left_out).reshape(-1, len(self.rows))

    @cached_property
    def designs(self) -> list[Array]:
        """For each function: the derivatives of its eta in its coefficients, then in T."""
        pairs = zip(self.bases, self.slopes, strict=True)
        return [np.concatenate([basis, self._tangent_rows(slopes)]) for basis, slopes in pairs]

    @cached_property
    def positions(self) -> list[Array]:
        """For each function: the parameter that each row of its design belongs to."""
        every = np.arange(self.model.tangent.stop)
        tangent = every[self.model.tangent]
        return [np.concatenate([every[block], tangent]) for block in self.model.blocks]

    def chain(self, values: Array) -> Array:
        """(parameters, rows): derivatives in eta (functions, rows), as ones in the parameters."""
        parts = [basis * value for basis, value in zip(self.bases, values, strict=True)]
        slopes = np.einsum("fan,fn->an", self.slopes, values)
        return np.concatenate([*parts, self._tangent_rows(slopes)])

    def total(self, values: Array) -> Array:
        """The weighted sum over the rows of `chain(values)`, which is never formed."""
        weighted = values * self.rows.weights
        parts = []
        for smooth, value in zip(self.model.smooths, weighted, strict=True):
            parts.append(self.linear @ value)
            parts.append(self.kernel[: len(smooth.heights)] @ value @ smooth.height_basis)
        slopes = np.einsum("fan,fn->an", self.slopes, weighted)
        tangent = slopes @ self.rows.x.T @ self.rows.root @ self.model.others
        return np.concatenate([*parts, tangent.ravel()])

    def shift(self, steps: Array) -> Array:
        """(functions, rows): the first-order change of eta, from a step for each row."""
        pairs = zip(self.designs, self.positions, strict=True)
        return np.array([np.einsum("kn,kn->n", design, steps[at]) for design, at in pairs])

    @cached_property
    def information(self) -> Array:
        """(parameters, parameters), without the penalty."""
        weights = self.rows.weights
        found = np.zeros((self.model.tangent.stop,) * 2)
        for own, (_, diagonal, coupling, sign) in self._derivatives:
            for design, at, row in zip(
                self.designs[own], self.positions[own], diagonal, strict=True
            ):
                if row.any():
                    weighted = design * np.sqrt(weights * row)
                    found[at[:, None], at] += weighted @ weighted.T
            if coupling is not None:
                padded = np.zeros(self.eta.shape)
                padded[own] = coupling * np.sqrt(weights)
                weighted = self.chain(padded)
                found += sign * (weighted @ weighted.T)
        return found

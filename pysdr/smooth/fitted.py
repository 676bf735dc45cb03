"""An index model that has been fitted to a `Source`, with all that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..numerics.arrays import Array
from ..numerics.linalg import inverse_root, whitener
from ..sample.needs import Needs
from ..sample.sample import Sample, Source
from .calibration import calibrate
from .evaluation import Evaluation
from .families import Family, Ordinal, bounded_exp
from .forecast import Forecast
from .ladder import Coding, Reader, weight_scale
from .model import Model
from .newton import climb
from .placement import principal_directions
from .response import OffsetSpread, read_family
from .rows import Data, Rows
from .sandwich import Sandwich
from .search import Search
from .state import State
from .strays import Fences

# The most that fitted loadings count, as a share of the rows, in Akaike's final prediction error.
_MOST_FITTED_SHARE = 0.5
# A refit starts at the fit, and may take this many steps.
_REFIT_STEPS = 100


def read_families(source: Source, names: Sequence[str | None]) -> tuple[Family, ...]:
    """For each response, the family of that name, or else the one that suits it."""
    families: list[Family] = []
    offset = _offset_spread(source) if source.has_offset else None
    for name, classes, (values, counts) in zip(names, source.classes, source.tallies, strict=True):
        counts = counts * (source.n / source.total_weight)
        kind = "survival" if Needs.CENSORING in source.needs else "numbers"
        if classes:
            kind = "classes"
            values = np.arange(float(classes))
            counts = source.total(partial(_class_counts, len(families), classes))[0]
            # A resample may lack a class.
            counts = np.maximum(counts * (source.n / source.total_weight), 0.5)
        families.append(read_family(values, counts, kind, name, offset))
    return tuple(families)


def _offset_spread(source: Source) -> OffsetSpread:
    mean, sd = source.location_of(lambda part: part.linear_part[:, -1:], np.zeros(1))
    exposure, exposure_sd = source.location_of(partial(_exposures, mean), np.zeros(1))
    return OffsetSpread(sd.item(), (exposure_sd / exposure).item())


def _exposures(mean_offset: Array, part: Sample) -> Array:
    return bounded_exp(part.linear_part[:, -1:] - mean_offset)


def _class_counts(response: int, classes: int, part: Sample) -> list[Array]:
    return [np.bincount(part.y[:, response].astype(np.intp), part.counts, classes)]


def _ordinary_moments(source: Source) -> tuple[Array, Array, Fences | None]:
    """The mean and the covariance of the predictors, less any stray rows; and their fences."""
    fences = Fences.of(source)
    if fences and (moments := fences.moments(source)):
        return *moments, fences
    return source.location[0], source.moments.standardise().covariance, None


def free_reader(source: Source, families: tuple[Family, ...]) -> Reader:
    """For directions that may lie anywhere among the predictors."""
    if not source.p:
        return Reader(Coding.of(source, np.zeros((0, 0))), families, np.zeros((0, 0)))
    mean, covariance, fences = _ordinary_moments(source)
    root = whitener(covariance)
    coding = replace(Coding.of(source, root), centre=mean)
    return Reader(coding, families, root.T @ covariance / np.sqrt(covariance.diagonal()), fences)


@dataclass(frozen=True, eq=False)
class Fitted:
    source: Source
    reader: Reader
    rungs: Sequence[Data]
    state: State
    loadings_elsewhere: float = 0
    """How many loadings were fitted to these rows before, by another method."""

    @classmethod
    def at(cls, source: Source, families: tuple[Family, ...], basis: Array) -> Fitted:
        """The smooth functions of the given indices, x @ `basis`."""
        p, d = basis.shape
        centre = source.location[0] if p else np.zeros(0)
        if d:
            # Twice, since the first pass loses precision if the indices' scales differ greatly.
            for _ in range(2):
                (squares,) = source.total(partial(_squares, centre, basis))
                sd = np.sqrt(squares.diagonal() / source.total_weight) + 1e-300
                correlation = squares / source.total_weight / sd / sd[:, None]
                basis = basis / sd @ inverse_root(correlation)
        reader = Reader(Coding.of(source, basis), families, np.eye(d))
        rungs = reader.ladder(source)
        state = Search(families, rungs).resumed(np.eye(d))
        return cls(source, reader, rungs, state, d * (np.count_nonzero(basis.any(axis=1)) - d))

    @property
    def model(self) -> Model:
        return self.state.model

    @cached_property
    def sandwich(self) -> Sandwich:
        return Sandwich(self.state, self.rungs[-1])

    @cached_property
    def directions(self) -> Array:
        """(p, d): orthonormal for z, those that move the likelihood most first."""
        return principal_directions(self.state.at) if self.model.d else self.model.directions

    @property
    def basis(self) -> Array:
        """The same on the scale of the predictors."""
        return self.reader.coding.root @ self.directions

    def nearest(self, basis: Array) -> tuple[Array, Array]:
        """The vectors of the fitted subspace nearest the columns of `basis` (p, k), and their
        errors (r, p, k), whose cross-products sum to their covariance."""
        root = self.reader.coding.root
        mixture = np.linalg.lstsq(self.model.directions, np.linalg.solve(root, basis))[0]
        tangent = self.sandwich.tangent_errors
        others = self.model.others
        changes = others @ tangent.reshape(len(tangent), self.model.d, others.shape[1]).mT
        return root @ self.model.directions @ mixture, root @ (changes @ mixture)

    @cached_property
    def forecast(self) -> Forecast:
        # One Newton step sees about half of how a later, weaker direction fits its own rows.
        unseen = self.loadings_elsewhere + max(self.model.d - 1, 0) * self.model.n_others / 2
        share = min(unseen / self.source.n, _MOST_FITTED_SHARE)
        optimism = np.sqrt((1 + share) / (1 - share))
        return calibrate(self.sandwich, self.reader, self.source, optimism)

    @property
    def log_likelihood(self) -> float:
        """Of the responses in their own units. A stray row counts as an average one."""
        (jacobian,) = self.rungs[-1].total(partial(_log_jacobian, self.model.families))
        kept_share = 1 - self.n_strays / self.source.n
        return (self.state.log_likelihood + float(jacobian)) / kept_share

    @cached_property
    def n_strays(self) -> int:
        return self.reader.fences.count(self.source) if self.reader.fences else 0

    def covariate_effects(self) -> list[tuple[Array, Array]]:
        """For each response: its covariates' coefficients (contrasts, k), and their errors
        (r, contrasts, k). There is one contrast, or one for each class after the first."""
        at = self.state.at
        scale = self.reader.coding.covariate_scale
        # The estimate, and then each deviation from it.
        vectors = np.vstack([self.model.parameters, self.sandwich.errors])
        found = []
        for family, own in self.model.responses():
            pairs = zip(family.is_scale, self.model.covariate_blocks(len(scale))[own], strict=True)
            blocks = [block for is_scale, block in pairs if not is_scale]
            values = np.stack([vectors[:, block] for block in blocks], axis=1)
            values = values * family.unit / scale
            if len(blocks) > 1:
                values = values[:, 1:] - values[:, :1]
            if isinstance(family, Ordinal):
                # A log odds ratio is a shift of the location in units of the typical scale.
                last = own.stop - 1
                log_scale = vectors[:, self.model.blocks[last]] @ at.rows.mean(at.bases[last])
                free_scale = np.exp(log_scale[0])
                typical_scale = free_scale + family.least_scale
                values[1:] -= values[0] * log_scale[1:, None] * (free_scale / typical_scale)
                values = values / typical_scale
            found.append((values[0], values[1:]))
        return found

    def deleted_bases(self, rows: Sample) -> Array:
        """(rows, p, d): `basis` after one Newton step without each of the fitted `rows`."""
        model = self.model
        root = self.reader.coding.root
        mixture = np.linalg.lstsq(model.directions, self.directions)[0]
        scale = weight_scale(rows)

        def of(part: Sample) -> Array:
            own = self.reader.rows(
                replace(part, units=None), part.counts * scale, part.frequencies, 0
            )
            steps = self.sandwich.steps_of(Evaluation(model, own))
            return self.basis - root @ (model.direction_change(steps.T) @ mixture)

        return np.concatenate(rows.gather(of))

    def refitted_basis(self, source: Source, tolerance: float) -> Array:
        """The local optimum on other rows, with the same knots, smoothing and shapes."""
        data = self.reader.ladder(source)[-1]
        state = climb(State.of(self.model, data), data, _REFIT_STEPS, tolerance, updates=0)
        mixture = np.linalg.lstsq(self.model.directions, self.directions)[0]
        return self.reader.coding.root @ state.model.directions @ mixture

    def carried_to(self, reader: Reader, columns: Array) -> Model:
        """The model for a `reader` of only these `columns`, which predict the others linearly."""
        sd = np.linalg.norm(np.linalg.inv(self.reader.coding.root), axis=0)
        covariances = (self.reader.columns * sd).T @ self.model.directions
        directions = reader.coding.root.T @ covariances[columns]
        return replace(self.model, directions=directions, excluded=directions[:, :0])


def _indices(centre: Array, basis: Array, part: Sample) -> Array:
    return (part.x - centre) @ basis


def _squares(centre: Array, basis: Array, part: Sample) -> list[Array]:
    indices = _indices(centre, basis, part)
    return [(indices.T * part.counts) @ indices]


def _log_jacobian(families: tuple[Family, ...], rows: Rows) -> list[Array]:
    pairs = zip(families, rows.targets, strict=True)
    return [np.array(sum((rows.weights * one.log_jacobian(y)).sum() for one, y in pairs))]

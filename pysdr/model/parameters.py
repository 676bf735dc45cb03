"""The table of a fit's loadings and covariates, at any level, from values that hold no row."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from ..inference.loadings import loading_bounds
from ..numerics.arrays import Array
from ..numerics.student import COLUMNS, t_critical, t_pvalue, t_table
from ..parts import Part
from .fit import unit

COVARIATES = "Covariates"
LEVELS = ["direction", "column"]


class Tabulated(Protocol):
    """By (direction, column): the loadings, and then the covariates."""

    @property
    def has_errors(self) -> bool: ...

    def estimates(self) -> pd.Series: ...

    def table(self, level: float, standardised: bool = False) -> pd.DataFrame:
        """It is `Unavailable` if there are no errors."""


class LoadingErrors(NamedTuple):
    """`nearest` (p, d) are the index model's vectors nearest a fit's directions. The cross-products
    of their `errors` (r, p, d) sum to their covariance, and each variance has its `dfs` (p, d).
    `sd` (p,) is each column's."""

    sd: Array
    nearest: Array
    errors: Array
    dfs: Array

    def scaled(self, standardised: bool) -> tuple[Array, Array, Array]:
        """At unit length: the vectors, their errors, and each loading's standard error."""
        scale = self.sd[:, None] if standardised else 1.0
        centre = self.nearest * scale
        errors = self.errors * scale / (np.linalg.norm(centre, axis=0) + 1e-300)
        centre = unit(centre)
        across = errors - centre * (errors * centre).sum(axis=1, keepdims=True)
        return centre, errors, np.linalg.norm(across, axis=0)

    def table(self, level: float, standardised: bool, shown: Array) -> Array:
        """(loadings, `COLUMNS`), direction by direction. Only the columns `shown` get bounds."""
        p, d = self.nearest.shape
        centre, errors, std_error = self.scaled(standardised)
        critical = t_critical(self.dfs, level)
        is_known = ~np.isnan(critical)
        bounds = np.empty((2, p, d))
        for j in range(d):
            wanted = shown & is_known[:, j]
            bounds[..., j] = loading_bounds(centre[:, j], errors[..., j], critical[:, j], wanted)
        pvalues = t_pvalue(centre, np.linalg.norm(errors, axis=0), self.dfs)
        # Directions that fill the whole space could be turned to give any loading zero.
        pvalues = pvalues * (np.nan if d == p else 1)
        inference = np.where(is_known, [std_error, *bounds, pvalues], np.nan)
        return np.array([centre, *inference]).T.reshape(p * d, len(COLUMNS))


class Covariates(NamedTuple):
    """`summaries` (3, k) holds each one's estimate, standard error and degrees of freedom."""

    labels: list[str]
    summaries: Array


@dataclass(frozen=True, eq=False)
class Parameters:
    """Errors are the index model's. So if the `directions` are another method's, the table has
    the model's loadings beside them, as `refined`."""

    columns: list[str]
    directions: Array
    are_the_model_s: bool
    loading_errors: Part[LoadingErrors]
    covariates: Part[Covariates]

    @property
    def has_errors(self) -> bool:
        return self.loading_errors.refusal is None

    @property
    def _index(self) -> pd.MultiIndex:
        d = self.directions.shape[1]
        labels = self.covariates.value.labels
        parts = [f"Dir{j + 1}" for j in range(d) for _ in self.columns] + [COVARIATES] * len(labels)
        return labelled(parts, self.columns * d + labels)

    def _estimates(self, directions: Array) -> Array:
        return np.r_[directions.T.ravel(), self.covariates.value.summaries[0]]

    def estimates(self) -> pd.Series:
        return pd.Series(self._estimates(self.directions), self._index, name="estimate")

    def table(
        self, level: float, standardised: bool = False, shown: Array | None = None
    ) -> pd.DataFrame:
        """With only the loadings of the columns marked in `shown`."""
        errors = self.loading_errors.value
        shown = np.ones(len(self.columns), bool) if shown is None else shown
        covariates = t_table(self.covariates.value.summaries, level)
        values = np.vstack([errors.table(level, standardised, shown), covariates])
        table = pd.DataFrame(values, self._index, COLUMNS)
        if not self.are_the_model_s:
            table.insert(1, "refined", table["estimate"])
        own = unit(self.directions * errors.sd[:, None]) if standardised else self.directions
        table["estimate"] = self._estimates(own)
        return table[np.r_[np.tile(shown, own.shape[1]), np.ones(len(covariates), bool)]]


def labelled(parts: list[str], columns: list[str]) -> pd.MultiIndex:
    """With levels in the order of the rows, so that pandas finds a part without sorting."""
    codes, levels = zip(
        *(pd.factorize(np.array(one, object)) for one in (parts, columns)), strict=True
    )
    return pd.MultiIndex([pd.Index(one, dtype="str") for one in levels], codes, names=LEVELS)

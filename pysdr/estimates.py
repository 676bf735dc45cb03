"""All that a fit says without its rows. It is what `save` writes and `load` reads."""

from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from .display.page import Page
from .model.parameters import Tabulated
from .model.prediction import Predictor
from .model.reduction import Reducer
from .numerics.arrays import Array
from .numerics.student import COLUMNS, t_table
from .parts import Part
from .smooth.forecast import Forecast

NEEDS_ROWS = (
    "This needs the fitted rows, which a saved fit does not hold. It has its summary, its tables, "
    "and reduce() and predict() of the data that you give them. For the rest, fit the data again "
    "with sdr()."
)


class TabulatedEffects(Protocol):
    @property
    def facts(self) -> dict[str, str]: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    def table(self, level: float) -> pd.DataFrame: ...


@dataclass(frozen=True, eq=False)
class EffectEstimates:
    """`summaries` (3, effects) holds each one's estimate, standard error and degrees of freedom."""

    index: pd.Index
    summaries: Array
    facts: dict[str, str]
    notes: tuple[str, ...]

    def table(self, level: float) -> pd.DataFrame:
        return pd.DataFrame(t_table(self.summaries, level), self.index.copy(), COLUMNS)


@dataclass(frozen=True, eq=False)
class Estimates:
    """
    Attributes
    ----------
    caveats
        Why the loadings' intervals are not confidence intervals.
    reference
        The index model's forecast, if the predictor's own is not that.
    as_read
        The contents of the file that it came from, by which it is saved again.
    """

    method: str
    nobs: int
    reducer: Reducer
    columns: list[str]
    standardised: Array
    eigenvalues: Array | None
    set_aside: dict[str, str]
    selection_notes: list[str]
    caveats: list[str]
    parameters: Tabulated
    family: Part[str]
    details: Part[dict[str, pd.DataFrame]]
    predictor: Part[Predictor]
    reference: Part[Forecast | None]
    criteria: Part[dict[str, float]]
    r_squared: Part[Array]
    effects: Part[TabulatedEffects]
    summary: Part[Page]
    as_read: Any = None

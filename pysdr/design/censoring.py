"""The time and the event of Surv(time, event)."""

import numpy as np

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from .expressions import Value
from .formula import Factor

# A refusal lists no more, and any three show that the coding is wrong.
_LISTED_CODES = 10


def event_codes(event: Factor, value: Value) -> set[float]:
    """Some distinct values of the event, in all the rows: a subset may lack one of its codes."""
    if value.kind not in ("numbers", "true or false"):
        raise SDRError(
            f"The event {event.label} holds {value.kind or 'levels'}. Say which value marks an "
            f"observed time, as in Surv(time, {event.text} == 'dead')."
        )
    values = value.columns[""]
    return set(np.unique(values[~np.isnan(values)])[:_LISTED_CODES].astype(float).tolist())


def observed_code(event: Factor, codes: set[float]) -> float:
    """As in R, the codes are 0 and 1, or else 1 and 2; the larger marks an observed time."""
    for censored in (0.0, 1.0):
        if codes <= {censored, censored + 1}:
            return censored + 1
    raise SDRError(
        f"The event {event.label} holds {checks.listing(f'{code:g}' for code in sorted(codes))}, "
        "but must be coded 0 and 1, or 1 and 2. Say which value marks an observed time, as in "
        f"Surv(time, {event.text} == {max(codes):g})."
    )


def check_times(time: Factor, value: Value) -> None:
    if value.kind not in ("numbers", "durations"):
        raise SDRError(
            f"The time {time.label} holds {value.kind or 'levels'}. Give numbers or durations, "
            "such as the days from the start of follow-up."
        )
    times: Array = value.columns[""]
    if (times < 0).any():
        raise SDRError(
            f"The time {time.label} is negative in {(times < 0).sum():,} rows, down to "
            f"{times.min():g}. Correct those rows, and give times rather than their logarithms."
        )


def require_events(event: Factor, count: float) -> None:
    if not count:
        raise SDRError(
            f"There are no events: {event.label} marks every time in the rows used as censored. "
            "It must be true, or 1, where the time was observed."
        )

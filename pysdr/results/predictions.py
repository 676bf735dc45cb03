"""From the arguments of `reduce` and the `predict` methods to their answers, for any rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import checks
from ..design.frames import by_partition
from ..errors import SDRError
from ..estimates import Estimates
from ..model import reduction
from ..model.fit import Fit
from ..model.prediction import Cases, fitted_cases
from .arguments import confidence, listed

Question = Callable[[Cases], Any]


def reduced(estimates: Estimates, fit: Fit | None, data: Any) -> Any:
    """`fit` is needed only if there are no `data`, and stands for its own rows."""
    rows = data if fit is None else fit.model.design.lazy
    if fit is not None and rows is None:
        return reduction.reduce(fit)
    return by_partition(estimates.reducer, rows)


def predicted(
    estimates: Estimates, fit: Fit | None, data: Any, group: Any, question: Question
) -> Any:
    rows = data if fit is None else fit.model.design.lazy
    if fit is not None and rows is None:
        return question(fitted_cases(fit))
    return by_partition(partial(estimates.predictor.value.answer, question, group), rows)


def quantiles(estimates: Estimates, q: Any) -> Question:
    levels = [checks.fraction("q", one) for one in listed("q", q)]
    return partial(estimates.predictor.value.quantiles, levels=np.array(levels), labels=levels)


def interval(estimates: Estimates, level: float, kind: str) -> Question:
    level = confidence(level)
    if checks.choice("kind", kind, ("observation", "mean")) == "observation":
        return partial(estimates.predictor.value.observation_interval, level=level)
    predictor = replace(estimates.predictor.value, reference=estimates.reference.value)
    return partial(predictor.mean_interval, level=level)


def survival(estimates: Estimates, times: Any) -> Question:
    labels = listed("times", times)
    for one in labels:
        if not (checks.is_number(one) and one >= 0):
            raise SDRError(f"times holds {one!r}: give numbers of 0 or more.")
    return partial(estimates.predictor.value.survival, times=np.array(labels, float), labels=labels)

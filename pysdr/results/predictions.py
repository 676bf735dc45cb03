"""From the arguments of `reduce` and the `predict` methods to their answers, for any rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import checks
from ..design.frames import by_partition
from ..errors import SDRError
from ..model import reduction
from ..model.prediction import Cases, fitted_cases
from .arguments import confidence, listed
from .record import Answers

Question = Callable[[Cases], Any]


def _rows(answers: Answers, data: Any) -> Any:
    """The new rows, or else the fit's Dask frame. None stands for the fitted rows in memory."""
    return answers.with_rows().fit.model.design.lazy if data is None else data


def reduced(answers: Answers, data: Any) -> Any:
    rows = _rows(answers, data)
    if rows is None:
        return reduction.reduce(answers.with_rows().fit)
    return by_partition(answers.reducer, rows)


def predicted(answers: Answers, data: Any, group: Any, question: Question) -> Any:
    rows = _rows(answers, data)
    if rows is None:
        return question(fitted_cases(answers.with_rows().fit))
    return by_partition(partial(answers.predictor.answer, question, group), rows)


def quantiles(answers: Answers, q: Any) -> Question:
    levels = [checks.fraction("q", one) for one in listed("q", q)]
    return partial(answers.predictor.quantiles, levels=np.array(levels), labels=levels)


def interval(answers: Answers, level: float, kind: str) -> Question:
    level = confidence(level)
    if checks.choice("kind", kind, ("observation", "mean")) == "observation":
        return partial(answers.predictor.observation_interval, level=level)
    predictor = replace(answers.predictor, reference=answers.reference())
    return partial(predictor.mean_interval, level=level)


def survival(answers: Answers, times: Any) -> Question:
    labels = listed("times", times)
    for one in labels:
        if not (checks.is_number(one) and one >= 0):
            raise SDRError(f"times holds {one!r}: give numbers of 0 or more.")
    return partial(answers.predictor.survival, times=np.array(labels, float), labels=labels)

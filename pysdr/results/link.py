"""A parametric model of the response on the reduced predictors, by statsmodels."""

from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..design.formula import parse
from ..errors import SDRError
from .fit import Fit
from .reduction import in_memory, reduce, responses


def link(fit: Fit, formula: str | None) -> Any:
    import statsmodels.formula.api as smf

    sample, frame, every = in_memory(fit), reduce(fit), responses(fit)
    if sample.groups is not None:
        frame["group"] = pd.Categorical.from_codes(sample.groups, fit.model.design.group_levels)
    left, _, right = (formula or " + ".join(frame) or "1").rpartition("~")
    y = every[_response(left, list(every))]
    name = str(y.name) if str(y.name).isidentifier() and y.name not in frame else "y"
    classes = len(y.cat.categories) if y.dtype == "category" else 0
    frame[name] = (y.cat.codes if classes else y).to_numpy()
    if right.strip() != "1":
        # Our parser names a misspelt column, and refuses Dir1^2, which would mean Dir1.
        parse(f"{name} ~ {right}", list(frame), (), {})
    if sample.weights is not None:
        frame = frame.iloc[np.sort(sample.order)].reset_index(drop=True)
    text = f"{name} ~ {right.replace('^', '**')}"
    if not classes:
        return smf.ols(text, frame).fit()
    return (smf.logit if classes == 2 else smf.mnlogit)(text, frame).fit(disp=False, maxiter=200)


def _response(left: str, names: list[str]) -> str:
    """The response that the left side names. A lone response may be left out, or called y."""
    known = {"".join(name.split()): name for name in names}
    if len(names) == 1:
        known = {"": names[0], "y": names[0]} | known
    if (spelling := "".join(left.replace("`", "").split())) not in known:
        raise SDRError(
            f"The left side of the link's formula must be one of: {checks.listing(names)}."
        )
    return known[spelling]

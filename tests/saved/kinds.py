"""One fit of each kind that a file can hold, and all that a loaded fit must answer.

Run as a script, it writes the files of the current version of the format, each with its answers
beside it. It never replaces one: those of a released version must be readable for ever.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from pysdr import SDRError, SDRWarning, sdr
from pysdr.storage.archive import VERSION

FOLDER = Path(__file__).parent


def cube(x):
    return x**3


FUNCTIONS = {"cube": cube}
KINDS = {
    "continuous": (
        "y ~ a + log(size) + g + ns(c, df=3) + a:flag + cube(b)",
        {"family": "continuous"},
    ),
    "amount": ("pmax(y, 0) ~ a + b + offset(log(size))", {}),
    "tied": ("visits ~ a + b", {"covariates": "flag"}),
    "blended": ("I(y + 20 * flag * (noise > 0.5)) ~ a + b", {"covariates": "flag"}),
    "two-indices": ("curved ~ a + b + c", {"d": 2, "transform": "yeo-johnson"}),
    "no-index": ("noise ~ a + b", {"d": 0}),
    "binary": ("two ~ a + b", {"covariates": "g + c", "cluster": "unit"}),
    "multinomial": ("three ~ a + b + poly(c, 2)", {"sampling_weights": "size"}),
    "ordinal": ("rating ~ a + b + day", {"transform": "normal-scores"}),
    "count": ("visits ~ a + scale(b) + offset(log(size))", {"family": "count"}),
    "censored": ("pmax(y, 0) ~ a + b + size", {"transform": "box-cox", "family": "censored"}),
    "survival": ("Surv(time, seen) ~ a + b", {"covariates": "flag"}),
    "responses": ("y + two ~ a + b", {"group": "flag", "d": 1}),
    "sir": ("y ~ a + b + c + I(2 * c)", {"method": "sir"}),
    "cluster-lad": ("y ~ a + b + c", {"method": "cluster-lad"}),
    "remote": ("y + rating ~ a + b + I(c**7)", {"d": 2}),
    "wide": ("y ~ a + b + c + factor(unit)", {"method": "sir", "ridge": 1, "subset": "row < 30"}),
}


def rows(n=240, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.standard_normal((4, n))
    size = rng.uniform(1, 4, n)
    y = a - b + 0.7 * rng.standard_normal(n)
    columns = {
        "row": np.arange(n),
        "unit": np.arange(n) % 30,
        "a": a,
        "b": b,
        "c": c,
        "size": size,
        "g": rng.choice(["north", "south", "é & w"], n),
        "flag": rng.random(n) < 0.4,
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        "y": y,
        "noise": noise,
        "curved": a * (b + 2) + 0.3 * noise,
        "two": np.where(y > 0, "yes", "no"),
        "three": np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])],
        "rating": pd.cut(y, [-np.inf, -1, 0, 1, np.inf], labels=list("dcba")),
        "visits": rng.poisson(size * np.exp(a / 2)),
        "time": np.exp(y / 2),
        "seen": rng.random(n) < 0.7,
    }
    return pd.DataFrame(columns)


def fitted(kind):
    formula, options = KINDS[kind]
    data = rows().assign(a=lambda d: d.a + 5, b=lambda d: d.b + 5)
    with warnings.catch_warnings(action="ignore", category=SDRWarning):
        return sdr(formula, data, **options)


def new_rows():
    """Written out, so that no change to NumPy's generators can change them."""
    columns = {
        "unit": [0, 3, 29, 7],
        "a": [4.2, 5.9, 11.0, np.nan],
        "b": [5.5, 4.1, 5.0, 5.0],
        "c": [0.3, -1.2, 0.8, 0.0],
        "size": [1.5, 3.2, 2.0, 2.5],
        "g": ["é & w", "north", "south", "north"],
        "flag": [True, False, True, False],
        "day": pd.to_datetime(["2020-06-01", "2021-02-03", "2022-01-01", "2020-03-04"]),
    }
    return pd.DataFrame(columns)


QUESTIONS = {
    "repr": lambda fit, new: [repr(fit), fit.family, fit.terms, fit.set_aside],
    "criteria": lambda fit, new: pd.Series([fit.llf, fit.effective_df, fit.aic, fit.bic]),
    "rsquared": lambda fit, new: pd.Series(fit.rsquared),
    "directions": lambda fit, new: fit.directions,
    "standardised": lambda fit, new: fit.standardised_directions,
    "eigenvalues": lambda fit, new: fit.eigenvalues,
    "details": lambda fit, new: list(fit.details.values()),
    "summary": lambda fit, new: [fit.summary().page.facts, *fit.summary().tables],
    "params": lambda fit, new: fit.params,
    "bse": lambda fit, new: fit.bse,
    "tidy": lambda fit, new: fit.tidy(),
    "reduce": lambda fit, new: fit.reduce(new),
    "predict": lambda fit, new: fit.predict(new),
    "proba": lambda fit, new: fit.predict_proba(new),
    "quantile": lambda fit, new: fit.predict_quantile(new, [0.1, 0.5]),
    "interval": lambda fit, new: fit.predict_interval(new, 0.9),
    "mean interval": lambda fit, new: fit.predict_interval(new, kind="mean"),
    "survival": lambda fit, new: fit.predict_survival(new, [0.5, 2]),
}
# A fit with too few rows for the index model answers these only with its rows.
FROM_THE_INDEX_MODEL = {
    "conf_int": lambda fit, new: [fit.conf_int(), fit.conf_int(standardised=True)],
    "effects": lambda fit, new: fit.effects().table,
    "other levels": lambda fit, new: [
        fit.tidy(0.8),
        fit.conf_int(0.999, standardised=True),
        fit.effects(0.6).table,
    ],
}


def flat(answer):
    """Labels as text, then values."""
    if isinstance(answer, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(answer)
        return [*map(str, [*frame.index, *frame.columns]), *flat(frame.to_numpy(object).tolist())]
    if isinstance(answer, dict):
        return flat([list(item) for item in answer.items()])
    if isinstance(answer, list):
        return [value for item in answer for value in flat(item)]
    return [None if pd.isna(answer) else answer.item() if hasattr(answer, "item") else answer]


def answers(fit, kind):
    found = {}
    for name, ask in (QUESTIONS | ({} if kind == "wide" else FROM_THE_INDEX_MODEL)).items():
        with warnings.catch_warnings(action="ignore", category=SDRWarning):
            try:
                found[name] = flat(ask(fit, new_rows()))
            except SDRError:
                found[name] = ["refused"]
    return found


if __name__ == "__main__":
    for kind in KINDS:
        path = FOLDER / f"v{VERSION}" / f"{kind}.sdr"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            fit = fitted(kind)
            fit.save(path)
            path.with_suffix(".json").write_text(json.dumps(answers(fit, kind)) + "\n")

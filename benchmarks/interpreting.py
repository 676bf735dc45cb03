"""Coverage of the marginal effects, the level of add1() and anova(), and what each call costs.

Usage: interpreting.py [effects] [steps] [times] [--runs=N]
"""

import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import duration, publish, regression, short
from scipy.special import expit, ndtr

from pysdr import anova, datasets, load, sdr

ROWS = 400
CONCRETE = datasets.load_concrete().iloc[:, :4].to_numpy()
CONCRETE = (CONCRETE - CONCRETE.mean(axis=0)) / CONCRETE.std(axis=0)
STEP = 1e-4
HORIZON = 2


def predictors(rng, n, real):
    x = CONCRETE[rng.integers(len(CONCRETE), size=n)] if real else rng.standard_normal((n, 4))
    return pd.DataFrame(x, columns=list("abce")).assign(g=rng.choice(["u", "v"], n))


def index(x):
    return 0.8 * x.a - 0.5 * x.b + 0.5 * (x.g == "v")


def normal(rng, x, mean):
    return x.assign(y=mean + rng.standard_normal(len(x)))


def binary(rng, x, mean):
    return x.assign(y=rng.random(len(x)) < mean)


def counts(rng, x, mean):
    return x.assign(y=rng.poisson(mean))


def times(rng, x, median):
    lasted = median * np.exp(0.5 * rng.standard_normal(len(x)))
    followed = rng.exponential(4, len(x))
    return x.assign(y=np.minimum(lasted, followed), seen=lasted <= followed)


def clustered(rng, x, mean):
    """Forty clusters of rows that are alike in a, with uneven weights."""
    unit = np.argsort(np.argsort(x.a + rng.standard_normal(len(x)))) * 40 // len(x)
    shared = rng.standard_normal(40)[unit]
    return normal(rng, x, mean + 0.7 * shared).assign(unit=unit, w=rng.uniform(1, 4, len(x)))


SURVEY = {"cluster": "unit", "sampling_weights": "w"}
# The mean, how the response is drawn, whether the predictors are real, and the options.
DESIGNS = {
    "linear": (index, normal, False, {}),
    "curved, concrete's predictors": (lambda x: 2 * np.tanh(index(x)), normal, True, {}),
    "two indices": (lambda x: index(x) + x.c**2, normal, False, {}),
    "binary": (lambda x: expit(1.5 * index(x)), binary, False, {}),
    "counts": (lambda x: np.exp(0.6 * index(x)), counts, False, {}),
    "survival": (lambda x: np.exp(0.5 * index(x)), times, False, {}),
    "40 clusters, weights": (index, clustered, False, SURVEY),
    "sir, concrete's predictors": (lambda x: np.exp(index(x) / 2), normal, True, {"method": "sir"}),
}


def formula(draw, right):
    return f"{'Surv(y, seen)' if draw is times else 'y'} ~ {right}"


def restricted(median, x):
    """The mean of the lognormal `times`, cut off at the horizon."""
    z = np.log(HORIZON / median(x)) / 0.5
    return median(x) * np.exp(0.125) * ndtr(z - 0.5) + HORIZON * ndtr(-z)


def true_effects(mean, real):
    x = predictors(np.random.default_rng(0), 1_000_000, real)
    slopes = [(mean(x.assign(**{name: x[name] + STEP})) - mean(x)).mean() / STEP for name in "abce"]
    return np.array([*slopes, (mean(x.assign(g="v")) - mean(x.assign(g="u"))).mean()])


def effects(runs):
    rows = []
    for number, (name, (mean, draw, real, options)) in enumerate(DESIGNS.items()):
        horizon = HORIZON if draw is times else None
        truth = true_effects(partial(restricted, mean) if horizon else mean, real)
        tables = []
        for run in range(runs):
            rng = np.random.default_rng([number, run])
            x = predictors(rng, ROWS, real)
            fit = sdr(formula(draw, "a + b + c + e + g"), draw(rng, x, mean(x)), **options)
            tables.append(fit.effects(horizon=horizon).table.to_numpy().T)
        estimate, std_error, lower, upper, pvalue = np.moveaxis(tables, 1, 0)
        covered = ((lower <= truth) & (truth <= upper)).mean(axis=0)
        ratio = np.sqrt((std_error**2).mean(axis=0) / ((estimate - truth) ** 2).mean(axis=0))
        figures = [covered.mean(), covered.min(), (pvalue[:, 3] <= 0.05).mean()]
        rows.append([name, *map(short, figures), f"{ratio.mean():.2f}"])
    header = ["Design", "Coverage", "Least of the five", "Size, for no effect", "SE / true error"]
    publish("interpreting.md", "effects", header, rows)


def steps(runs):
    rows = []
    for number, (name, (mean, draw, real, options)) in enumerate(DESIGNS.items()):
        if "method" in options:
            continue
        found = []
        for run in range(runs):
            rng = np.random.default_rng([number, run, 1])
            x = predictors(rng, ROWS, real).assign(f=rng.standard_normal(ROWS))
            fit = sdr(formula(draw, "a + b + c + g"), draw(rng, x, mean(x)), **options)
            joint = anova(fit, fit.update(". ~ . + e + f")).table["pvalue"]
            found.append([*fit.add1("e + a:b").table["pvalue"], *joint])
        rows.append([name, *map(short, np.mean(np.array(found) <= 0.05, axis=0))])
    header = ["Design", "`add1`, a variable", "`add1`, an interaction", "`anova`, two variables"]
    publish("interpreting.md", "steps", header, rows)


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


def seconds(n, p, folder):
    """Each call is timed after those before it, as its results are kept."""
    data = regression(n, p).assign(g=np.arange(n) % 3)
    fit, spent = timed(lambda: sdr("y ~ . - g + factor(g)", data))
    calls = {
        "`coordinate_test()`, which refits": fit.coordinate_test,
        "`tidy()`": fit.tidy,
        "`resid`": lambda: fit.resid,
        "`rsquared`": lambda: fit.rsquared,
        "`aic`": lambda: fit.aic,
        "`effects()`": fit.effects,
        "`save()`": lambda: fit.save(f"{folder}/fit"),
        "`load()`": lambda: load(f"{folder}/fit"),
    }
    return {"`sdr()`": spent} | {name: timed(call)[1] for name, call in calls.items()}


def costs():
    sizes = [(200, 5), (5_000, 40), (1_000_000, 10)]
    with tempfile.TemporaryDirectory() as folder:
        seconds(*sizes[0], folder)
        found = [seconds(n, p, folder) for n, p in sizes]
    rows = [[name, *(duration(one[name]) for one in found)] for name in found[0]]
    publish("interpreting.md", "times", ["Call", *(f"{n:,} x {p}" for n, p in sizes)], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    given = [word for word in sys.argv[1:] if word.startswith("--runs=")]
    runs = int(given[0].removeprefix("--runs=")) if given else 200
    parts = {"effects": lambda: effects(runs), "steps": lambda: steps(runs), "times": costs}
    for name in [word for word in sys.argv[1:] if word not in given] or parts:
        parts[name]()

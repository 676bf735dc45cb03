"""Regressions with known inactive predictors, on real and on awkward predictor matrices."""

import numpy as np
import pandas as pd

from pysdr import datasets

MUSSELS = datasets.load_mussels().drop(columns="M")
HITTERS = datasets.load_hitters().select_dtypes("number").drop(columns="Salary")
CONCRETE = datasets.load_concrete().drop(columns="compressive_strength")
AIS = datasets.load_ais()
BLOOD = AIS[["RCC", "WCC", "Hc", "Hg", "Ferr", "SSF", "Ht", "Wt"]]


def index(x, active):
    return ((x[active] - x[active].mean()) / x[active].std()).sum(axis=1).to_numpy()


def saturating(t, rng):
    return 2 * np.tanh(t / 2) + 0.4 * rng.standard_normal(len(t))


def binary(t, rng):
    return rng.uniform(size=len(t)) < 1 / (1 + np.exp(-1.5 * t))


def counts(t, rng):
    return rng.poisson(np.exp(np.tanh(t / 2)))


def classes(t, rng):
    return np.array(list("abcd"))[np.digitize(saturating(t, rng), [-0.8, 0, 0.8])]


def heteroscedastic(t, rng):
    return t + np.exp(np.tanh(t)) * 0.5 * rng.standard_normal(len(t))


def single_index(x, active, response=saturating, rows=None):
    """A response that depends on the sum of the standardised active columns."""

    def draw(rng):
        used = x if rows is None else x.sample(rows, random_state=rng)
        return used.assign(y=response(index(used, active), rng)), active

    return draw


def interaction(x, a, b):
    def draw(rng):
        first, second = index(x, [a]), index(x, [b])
        return x.assign(y=first + first * second + 0.5 * rng.standard_normal(len(x))), [a, b]

    return draw


def model_1(change):
    def draw(rng):
        x = change(datasets.simulate("model-1", 400, rng).data.drop(columns="y"), rng)
        y = 3 * np.sin(x.x1) + 3 * np.sin(x.x10) + 0.1 * rng.standard_normal(400)
        return x.assign(y=y), ["x1", "x10"]

    return draw


def curved(x, rng):
    return x.assign(x2=x.x1**2 + x.x2 / 2, x9=np.exp(x.x10 / 2) * x.x9)


def multivariate_t3(x, rng):
    return x.div(np.sqrt(rng.chisquare(3, len(x)) / 3), axis=0)


def thesis(name, n, active, **options):
    return lambda rng: (datasets.simulate(name, n, rng, **options).data, active)


def factors(rng, n=300):
    """Factors that depend on the active predictors, one of them with a rare level."""
    x = pd.DataFrame(rng.standard_normal((n, 3)), columns=["a", "b", "c"])
    x["g"] = rng.choice(list("uvw"), n)
    x["band"] = np.array(list("pqrs"))[np.digitize(x.a + rng.standard_normal(n), [-1, 0, 2.5])]
    x["flag"] = rng.uniform(size=n) < np.where(x.g == "u", 0.7, 0.3)
    x["visits"] = rng.poisson(np.exp(x.a / 2))
    return x.assign(y=saturating(x.a + (x.g == "u"), rng)), ["a", "g"]


DESIGNS = {
    "mussels": single_index(MUSSELS, ["S"]),
    "Hitters": single_index(HITTERS, ["Hits", "CAtBat"]),
    "concrete": single_index(CONCRETE, ["cement", "age"]),
    "Model I, curved predictors": model_1(curved),
    "Model I, multivariate t3": model_1(multivariate_t3),
    "Model I, Cauchy margins": thesis("model-4", 400, ["x1", "x10"]),
    "Model III, n=100": thesis("model-3", 100, ["x1", "x2", "x3", "x9", "x10"]),
    "AIS with sex and sport": single_index(AIS[[*BLOOD, "Sex", "Sport"]], ["Wt", "Hg"]),
    "factors and counts": factors,
    "AIS, binary response": single_index(BLOOD, ["SSF", "Ferr"], binary),
    "Hitters, count response": single_index(HITTERS, ["Walks", "Years"], counts),
    "concrete, four classes": single_index(CONCRETE, ["water", "fly_ash"], classes),
    "AIS, interaction": interaction(BLOOD, "Wt", "Hc"),
    "concrete, interaction": interaction(CONCRETE, "cement", "water"),
    "Hitters, heteroscedastic": single_index(HITTERS, ["RBI"], heteroscedastic),
    "AIS, n=60": single_index(BLOOD, ["Wt"], rows=60),
    "concrete, n=60": single_index(CONCRETE, ["cement", "age"], rows=60),
}


def rare(rng, n=300):
    """A rare class, and predictors that are rarely other than zero."""
    x = pd.DataFrame(rng.standard_normal((n, 2)), columns=["a", "b"])
    x["flag"] = rng.uniform(size=n) < 0.04
    x["claim"] = (rng.uniform(size=n) < 0.1) * rng.lognormal(size=n)
    x["g"] = rng.choice(list("uvw"), n, p=[0.6, 0.36, 0.04])
    return x.assign(y=rng.uniform(size=n) < 1 / (1 + np.exp(3 - x.a))), ["a"]


DESIGNS["rare class, rare levels"] = rare

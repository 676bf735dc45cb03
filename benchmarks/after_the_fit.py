"""Coverage of the intervals, accuracy of prediction, and lasso-SIR on wide data."""

import numpy as np
import pandas as pd
from harness import pool, publish, replicate, short
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

from pysdr import datasets, sdr, subspace_distance

TRUTH = np.array([[3, 2, -1, 0, 0, 0], [0, 0, 0, 2, 1, 0]]).T / np.sqrt([14, 5])
HITTERS = datasets.load_hitters().dropna()
TABLES = {
    "mussels": datasets.load_mussels().rename(columns={"M": "y"}),
    "Hitters, log salary": HITTERS.drop(columns="Salary").assign(y=np.log(HITTERS["Salary"])),
    "concrete": datasets.load_concrete().rename(columns={"compressive_strength": "y"}),
}
FITS = {
    "dr": {},
    "sir": {"method": "sir"},
    "mave": {"method": "mave"},
    "dr, normal scores": {"transform": "normal-scores"},
    "mave, normal scores": {"method": "mave", "transform": "normal-scores"},
}
LINKS = {"t + e": lambda t: t, "t³/2 + e": lambda t: t**3 / 2, "exp(t) + e": np.exp}


def covers(rng, method, d):
    x = rng.standard_normal((300, 6))
    t, noise = x @ TRUTH, 0.5 * rng.standard_normal(300)
    y = 2 * np.tanh(t[:, 0]) + noise if d == 1 else 2 * t[:, 0] + 2 * t[:, 1] ** 2 + noise
    fit = sdr("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), method, d=d, rng=rng)
    nearest = TRUTH[:, :d] @ TRUTH[:, :d].T @ fit.directions.to_numpy()
    truth, bounds = (
        (nearest / np.linalg.norm(nearest, axis=0)).T.ravel(),
        fit.conf_int(),
    )
    return (bounds["lower"] <= truth) & (truth <= bounds["upper"])


def explained(name):
    """Everything is chosen inside each fold: the transform, d, the directions and the link."""
    data = TABLES[name]
    x = pd.get_dummies(data.drop(columns="y"), drop_first=True)
    found = np.empty((len(FITS) + 2, len(data)))
    for train, test in KFold(10, shuffle=True, random_state=0).split(data):
        for out, options in zip(found, FITS.values(), strict=False):
            out[test] = sdr("y ~ .", data.iloc[train], **options).predict(data.iloc[test])
        for out, peer in zip(
            found[-2:], (LinearRegression(), GradientBoostingRegressor(random_state=0)), strict=True
        ):
            out[test] = peer.fit(x.iloc[train], data.y.iloc[train]).predict(x.iloc[test])
    return [name, *(short(r2_score(data.y, one)) for one in found)]


def wide(rng, link, correlation):
    x, truth = rng.standard_normal((300, 1500)), np.zeros(1500)
    for j in range(1, 1500):
        x[:, j] = correlation * x[:, j - 1] + np.sqrt(1 - correlation**2) * x[:, j]
    truth[rng.choice(1500, 3, replace=False)] = rng.choice([-1, 1], 3)
    y = LINKS[link](x @ truth) + rng.standard_normal(300)
    fit = sdr("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), "lasso-sir", rng=rng)
    return subspace_distance(fit, truth) if fit.d else 1, fit.d == 1


def main():
    with pool() as workers:
        rows = []
        for method, d in [("sir", 1), ("dr", 1), ("lad", 1), ("dr", 2)]:
            rates = replicate(workers, 500, covers, method, d).mean(axis=0)
            rows.append([method, d, *map(short, (rates.mean(), rates.min(), rates.max()))])
        publish("validation.md", "coverage", ["Method", "d", "Mean", "Least", "Most"], rows)
        header = ["Data", *FITS, "Linear regression", "Gradient boosting"]
        publish("validation.md", "prediction", header, list(workers.map(explained, TABLES)))
        rows = [
            [link, r, *map(short, replicate(workers, 30, wide, link, r).mean(axis=0))]
            for link in LINKS
            for r in (0, 0.5)
        ]
        publish("validation.md", "wide", ["Response", "Correlation", "Error", "d right"], rows)


if __name__ == "__main__":
    main()

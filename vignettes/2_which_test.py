# %% [markdown]
# # Which coordinate test should I trust?
#
# A test at the 5% level should call a useless predictor significant one time in twenty. We can
# check that on real predictors by making the response ourselves. Here it depends on the mussels'
# shell mass `S` alone, so every rejection of `Ht`, `L` or `W` is false.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pysdr import datasets, sdr

rng = np.random.default_rng(0)
shells = datasets.load_mussels().drop(columns="M")


def rejections(draw, replications=150):
    rejected = []
    for _ in range(replications):
        x = draw()
        mean = 2 * np.tanh((x.S - x.S.mean()) / x.S.std() / 2)
        fit = sdr("y ~ .", x.assign(y=mean + 0.4 * rng.standard_normal(len(x))), d=1, rng=rng)
        for test in ("robust", "permutation", "asymptotic"):
            pvalues = fit.coordinate_test(test=test, n_resamples=199).table["pvalue"]
            rejected.append((pvalues <= 0.05).rename(test))
    return pd.DataFrame(rejected).groupby(level=0, sort=False).mean().round(2)


print(rejections(lambda: shells))

# %% [markdown]
# The column `S` is power, and the others should be near .05. The published tests reject useless
# predictors many times too often. The robust test does not, and it finds `S` more often too.
#
# ## Why
#
# The published tests ask whether the part of `L` that the others do not explain *linearly* changes,
# in mean or spread, from one slice of the response to the next. If `L` is curved in `S`, that part
# still depends on `S`, and so on the response.

# %%
others = np.column_stack([np.ones(82), shells[["Ht", "S", "W"]]])
left = shells.L - others @ np.linalg.lstsq(others, shells.L)[0]
figure, ax = plt.subplots(figsize=(5, 3.4), layout="constrained")
ax.scatter(shells.S, left, 16)
ax.set(xlabel="S", ylabel="L, less its linear fit on the others")

# %% [markdown]
# The residuals are not an even band: they are low for the lightest shells, and spread out for
# heavy ones. The robust test removes smooth functions of the other predictors from both the tested
# term and the response, and only then asks whether what is left is related.
#
# ## Where the published tests are right
#
# Give normal predictors the same covariance, and the assumption holds.


# %%
def normal():
    values = rng.multivariate_normal(shells.mean(), shells.cov(), size=82)
    return pd.DataFrame(values, columns=shells.columns)


print(rejections(normal))

# %% [markdown]
# Now no test rejects too often, though with predictors this alike only the robust one has power.
# So use the default, and keep the other two for reproducing published work.
#
# Transforming each predictor to normal scores does not rescue them, since normal
# margins do not make predictors linear in one another.
#
# No test of conditional independence holds its level for every distribution.
# [Coordinate tests](../docs/coordinate-tests.md) says what the robust one assumes, and gives the
# size and power of all three on many more designs.

# %% [markdown]
# # One index, with curved predictors and outliers
#
# If the response depends on one combination of the predictors, the slope of a linear fit points
# along it, whatever the link, provided that the predictors are linear in one another. What if they
# are not, and the errors have heavy tails as well? This is chapter 3 of Yang (2016).
#
# In its Example 2, y = sin(x1 - x2) + error, with x2 close to sin(x1) and t errors on 2 degrees of
# freedom.

# %%
from pysdr import datasets, sdr, subspace_distance

data, basis = datasets.simulate("example-2", 500, p=5)
for method in ("ols", "lad", "cluster-ols", "cluster-lad"):
    angle = subspace_distance(sdr("y ~ .", data, method), basis, "angle")
    print(f"{method:12}{angle:5.1f} degrees from the truth")

# %% [markdown]
# Both global fits are far off: resisting outliers does not cure curvature. Within a small cluster
# the predictors are nearly linear, so the cluster methods fit a slope in each and pool the slopes.

# %%
fit = sdr("y ~ .", data, "cluster-lad")
print(fit.summary())
fit.plot("criterion")
fit.plot("clusters")

# %% [markdown]
# The criterion measures how well the index predicts left-out rows, and k is where it is least. The
# direction is close to (1, -1, 0, 0, 0), and the tests single out `x1` and `x2`. A cluster in which
# the link is flat has a noisy direction, and gets little weight.
#
# ## Where the default departs from the thesis
#
# The published algorithm clusters the raw columns, so it depends on their units. It also gives a
# noisy slope as much weight as a precise one.

# %%
for variant in ("published", "default"):
    for unit in (1, 1000):
        found = sdr("y ~ .", data.assign(x5=data.x5 * unit), "cluster-lad", variant=variant)
        direction = found.directions.mul([1, 1, 1, 1, unit], axis=0)
        print(f"{variant:10} x5 times {unit:<5}{subspace_distance(direction, basis, 'angle'):5.1f}")

# %% [markdown]
# The thesis reports an error of 0.16 degrees for one sample of its Example 1. That is a lucky
# sample: [Validation](../docs/validation.md) gives medians over 100.
#
# ## Example 4: four mistyped mussels
#
# Add 100 g to the four heaviest muscles, and compare each index with that of LAD on the clean data.

# %%
clean = datasets.load_mussels()
spoilt = clean.copy()
spoilt.loc[clean.M.nlargest(4).index, "M"] += 100
oracle = sdr("M ~ L + S", clean, "lad")
print(oracle.directions.T.round(3))
for method in ("ols", "lad"):
    index = sdr("M ~ L + S", spoilt, method).reduce()["Dir1"]
    print(method, round(index.corr(oracle.reduce()["Dir1"]), 3))

# %% [markdown]
# These are the thesis's figures. Least squares is pulled away by four rows, and LAD is not.

# %% [markdown]
# # Which shell measurements predict a mussel's meat?
#
# The edible muscle of a horse mussel, `M`, can be weighed only by opening it. The shell's height
# `Ht`, length `L`, width `W` and mass `S` are easier to get. How many combinations of them do we
# need, and which of them could go unmeasured?
#
# `sdr()` looks for the fewest linear combinations, or *indices*, that carry all that the predictors
# say about the response. It does not need to be told the shape of the relation.

# %%
from pysdr import compare, datasets, sdr

mussels = datasets.load_mussels()
fit = sdr("M ~ Ht + L + S + W", mussels)
print(fit.summary())
fit.plot()

# %% [markdown]
# Read the summary from the bottom up.
#
# 1. **How many indices?** None is too few, and one is not rejected, so d = 1.
# 2. **Which predictors?** Only shell mass is clearly needed once the others are known.
# 3. **Which combination?** The `standardised` loadings compare the predictors, and the index is
#    mostly shell mass. The intervals are wide because the four measurements are so alike.
#
# In the plot, the dark band is for the mean, and the light one should hold 95% of the mussels.
# Large mussels vary more than small ones, and the model follows that too.
#
# ## Check the fit
#
# If one index is enough, the residuals show no trend in their level or their spread.

# %%
fit.plot("residuals")

# %% [markdown]
# ## Drop what is not needed
#
# Similar predictors stand in for one another, so drop them one at a time.

# %%
path = fit.drop1()
print(path.dropped, "leave", path.fit.formula)
print(path.fit.effects().table.round(3))

# %% [markdown]
# Shell mass alone will do. On average, ten more grams of shell go with about 1.5 more grams of
# muscle. For new shells, `predict()` gives the mean, and `predict_interval()` a likely range.

# %%
shells = {"S": [50, 150, 300]}
print(path.fit.predict_interval(shells, 0.9).assign(mean=path.fit.predict(shells)).round(1))

# %% [markdown]
# ## A classical method
#
# `method="dr"` is directional regression (Li and Wang 2007). It cuts the response into slices, and
# finds the directions in which the slices' means and variances differ.

# %%
classical = sdr("M ~ Ht + L + S + W", mussels, method="dr")
print(classical.summary())

# %% [markdown]
# The loadings are exactly the published estimator's, while the tests and the choice of d still come
# from the default model. Its index is close to the default's, but leans on height in place of shell
# mass. Directional regression assumes that the predictors are linear in one another, and a shell's
# mass grows like the cube of its length. Cross-validation shows what that costs.

# %%
print(compare([fit, classical]).table[["d", "r2", "se"]].round(2))

# %% [markdown]
# The method's own tests are there by name, as in `classical.dimension_test("asymptotic")`.
# [Which test should I trust?](2_which_test.md) shows why they are not the default.

# %% [markdown]
# # Are baseball players paid for their performance?
#
# Sriram and Iaci (2023) relate the log salary of 263 hitters to 16 statistics of the 1986 season
# and of their careers. The data are known for their outliers. The Rényi estimator looks for the
# directions that share the most information with the response, and needs no row to be removed.
#
# ## Alpha
#
# The talk takes the alpha at which single rows have the least influence, with one direction.

# %%
from pysdr import compare, datasets, sdr

hitters = datasets.load_hitters().dropna().select_dtypes("number")
talk = {"method": "renyi", "variant": "published"}
one = sdr("log(Salary) ~ .", hitters, d=1, alpha="auto", **talk)
one.plot("auc")

# %% [markdown]
# Small values do best. The least area is at 0.2, where the talk has 0.1. The differences are small,
# so we go on with the talk's value.
#
# ## Dimension

# %%
fit = sdr("log(Salary) ~ .", hitters, alpha=0.1, **talk)
print(fit.summary())
fit.plot()

# %% [markdown]
# The permutation rule finds two directions, as the talk does. With 19 permutations, 0.05 is the
# least possible p-value. The index has many local maxima here, so few starts agree: another seed
# gives somewhat different loadings.
#
# The career totals are almost collinear, so it is easier to read the directions from their
# correlations. The first is the length of a career, and the second is mostly the last season.

# %%
print(fit.reduce().apply(hitters[["CAtBat", "Years", "Hits", "Runs"]].corrwith).round(2))

# %% [markdown]
# The talk's own rules look for the d after which the fit becomes unstable. **They do not give its
# clear answer of 2 here**: instability rises at every step.

# %%
for rule in ("bootstrap", "influence"):
    choice = fit.select_dimension(rule, n_resamples=20)
    print(rule, "chooses", choice.d)
    choice.plot()

# %% [markdown]
# ## Influential players

# %%
influence = fit.influence()
print(influence.largest(5))
influence.plot()

# %% [markdown]
# Steve Sax and Jeffrey Leonard have salaries far below those of players with such careers. Pete
# Rose has by far the most career hits, and Terry Kennedy is recorded with a high salary and only
# four.
#
# ## The link
#
# Pay rises with a career's length and then stops rising, so the talk fits a quadratic in the first
# direction.

# %%
for formula in ("Dir1 + Dir2 + I(Dir1^2)", "Dir1 * Dir2 + I(Dir1^2) + I(Dir2^2)"):
    print(f"{formula:38} adjusted R² {fit.link(formula).rsquared_adj:.3f}")
print(compare([fit, sdr("log(Salary) ~ .", hitters, "ols")]).table.round(3))

# %% [markdown]
# **The talk's adjusted R² of .767 does not reproduce.** Its three terms explain much less here. A
# quadratic is a poor shape for a curve that rises and then levels off: with the flexible link of
# `predict()`, the cross-validated R², with the directions refitted in each fold, is above both
# in-sample figures, and well above that of a linear index.

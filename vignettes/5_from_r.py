# %% [markdown]
# # Coming from R's dr
#
# What does the lean body mass of 202 Australian athletes depend on? This is the usual first
# example for R's `dr`. The formula carries over as it is.

# %%
from pysdr import compare, datasets, sdr

ais = datasets.load_ais()
formula = "LBM ~ log(SSF) + log(Wt) + log(Hg) + log(Ht) + log(WCC) + log(RCC) + log(Hc) + log(Ferr)"
fit = sdr(formula, ais, method="sir", slices=8)
print(fit.summary())
fit.plot()

# %% [markdown]
# Lean mass is weight less fat, and the first direction says so: weight, less the skin folds `SSF`.
# The dimension tests see a second direction, but it does not improve prediction.
#
# ## Dropping terms

# %%
print(fit.coordinate_test(test="asymptotic", d=2).table.round(4))
print("asymptotic keeps", fit.drop1(test="asymptotic").kept)
print("robust keeps    ", fit.drop1().kept)

# %% [markdown]
# Cook's tests also flag blood measurements. Those differ by sex, as do weight and skin folds, so
# the predictors are two clouds and not linear in one another. The robust test allows for that. So
# does a partial fit, after which the evidence for a second direction is borderline.

# %%
partial = sdr(formula, ais, method="sir", slices=4, group="Sex")
print(partial.dimension_test().table.round(4))
partial.plot()

# %% [markdown]
# ## Other methods

# %%
methods = ("sir", "save", "phd", "ire", "mave")
print(compare([sdr(formula, ais, method, d=1) for method in methods]).table.round(3))

# %% [markdown]
# All but pHd, which removes the linear trend by design, find much the same index.
#
# ## Calls
#
# | R | pysdr |
# |---|---|
# | `dr(f, data, method="sir", nslices=8)` | `sdr(f, data, "sir", slices=8)` |
# | `method="phdres"`, `"phdy"`, `"save"`, `"ire"` | `"phd"`, `"phdy"`, `"save"`, `"ire"` |
# | `group=~Sex`; `cbind(y1, y2) ~ x` | `group="Sex"`; `y1 + y2 ~ x` |
# | `dr.basis(m)`, `m$evalues` | `fit.directions`, `fit.eigenvalues` |
# | `dr.directions(m)`, `plot(m)` | `fit.reduce()`, `fit.plot("pairs")` |
# | `dr.test(m)` | `fit.dimension_test()` |
# | `dr.permutation.test(m)` | `fit.dimension_test("permutation")` |
# | `dr.coordinate.test(m, ~ . - x, d=2)` | `fit.coordinate_test("x", test="asymptotic", d=2)` |
# | `drop1(m)`; `dr.step(m, stop=0.05)` | `fit.drop1(steps=1)`; `fit.drop1(0.05)` |
# | `mave(f, data, method="meanMAVE")` | `sdr(f, data, "mave")` |
# | `method="csMAVE"`, `"csOPG"` | `"mave"` or `"opg"`, with `target="distribution"` |
# | `mave.dim(m)` | `fit.select_dimension("cv")` |
#
# ## Where the numbers differ
#
# Given R's slice labels as `slices=`, the eigenvalues, directions and test statistics are R's; see
# [Validation](../docs/validation.md). Otherwise:
#
# | In R's dr 3.0.11 | Here | Why |
# |---|---|---|
# | Its own slices | Slices as equal as ties allow | Equal slices, whatever the row order |
# | Four directions, any sign | d chosen, with a sign rule | |
# | `drop1` uses Cook's test | The robust test | Cook's fails on curved predictors |
# | SIR's test keeps p of its weights | It keeps them all | R's rejects 27% of true nulls at p=4 |
# | A two-moment tail for terms | The exact tail | Small p-values are accurate |
# | Partial SIR ignores group sizes | Groups count by their share | R's test has size .74 |
# | IRE's plain chi-squared | That is `pvalue_uncorrected` | It rejects too often |
# | pHd's normal-theory test | That is `pvalue_normal` | `pvalue` needs no normality |
# | Any positive weights | Whole-number frequencies | R's fits move when x is shifted |
# | Rows may change as terms go | The rows stay fixed | Steps stay comparable |

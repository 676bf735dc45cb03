# %% [markdown]
# # Coming from R's dr
#
# What does the lean body mass of 202 Australian athletes depend on? This is the usual first
# example for R's `dr`, whose default method is sliced inverse regression. The formula carries over
# as it is, but the method must be named.

# %%
from pysdr import compare, datasets, sdr

ais = datasets.load_ais()
formula = "LBM ~ log(SSF) + log(Wt) + log(Hg) + log(Ht) + log(WCC) + log(RCC) + log(Hc) + log(Ferr)"
fit = sdr(formula, ais, method="sir", slices=8, d=2)
print(fit.standardised_directions.round(2))
print(fit.eigenvalues.head(4).round(3))
fit.plot("pairs")

# %% [markdown]
# Lean mass is weight less fat, and the first direction says so: weight, less the skin folds `SSF`.
# The second is far weaker.
#
# ## R's tests, and the default ones
#
# R's tests are `"asymptotic"` here. They assume that the predictors are linear in one another.

# %%
print(fit.dimension_test("asymptotic").table.round(4))
print("asymptotic keeps", fit.drop1(test="asymptotic").kept)
print("the default keeps", fit.drop1().kept)

# %% [markdown]
# Each keeps one measure of the blood, which can stand in for sex. Weight differs by sex too, as do
# the skin folds, so the predictors are two clouds and not linear in one another, as R's test needs
# them to be. A partial fit gives each sex its own curve, along shared directions.

# %%
partial = sdr(formula, ais, method="sir", slices=4, group="Sex", d=1)
partial.plot()

# %% [markdown]
# ## Other methods

# %%
methods = ("sir", "save", "phd", "ire", "mave", "index")
fits = [sdr(formula, ais, method, d=1) for method in methods]
print(compare(fits, folds=5).table[["r2", "se"]].round(3))

# %% [markdown]
# All predict well but principal Hessian directions, `"phd"`, which removes the linear trend by
# design. [Choosing a method](../docs/choosing.md) spells out the other names.
#
# ## Calls
#
# | R | pysdr |
# |---|---|
# | `dr(f, data, method="sir", nslices=8)` | `sdr(f, data, "sir", slices=8)` |
# | `method="phdres"`, `"phdy"`, `"phdq"`, `"save"`, `"ire"` | `"phd"`; the others are the same |
# | `group=~Sex`; `cbind(y1, y2) ~ x` | `group="Sex"`; `y1 + y2 ~ x` |
# | `dr.basis(m)`, `m$evalues` | `fit.directions`, `fit.eigenvalues` |
# | `dr.directions(m)`, `plot(m)` | `fit.reduce()`, `fit.plot("pairs")` |
# | `dr.test(m)` | `fit.dimension_test("asymptotic")` |
# | `dr.permutation.test(m)` | `fit.dimension_test("permutation")` |
# | `dr.coordinate.test(m, ~ . - x, d=2)` | `fit.coordinate_test("x", test="asymptotic", d=2)` |
# | `drop1(m)` | `fit.drop1(steps=1, test="asymptotic")` |
# | `dr.step(m, stop=0.05)` | `fit.drop1(0.05, test="asymptotic")` |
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
# | `drop1` uses Cook's test | The index model's test | Cook's fails on curved predictors |
# | SIR's test keeps p of its weights | It keeps them all | R's rejects 27% of true nulls at p=4 |
# | A two-moment tail for terms | The exact tail | Small p-values are accurate |
# | Partial SIR ignores group sizes | Groups count by their share | R's test has size .74 |
# | IRE's plain chi-squared | That is `pvalue_uncorrected` | It rejects too often |
# | pHd's normal-theory test | That is `pvalue_normal` | `pvalue` needs no normality |
# | Any positive weights | `weights=` or `sampling_weights=` | R's fits move when x is shifted |
# | Rows may change as terms go | The rows stay fixed | Steps stay comparable |

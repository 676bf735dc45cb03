# %% [markdown]
# # Which shell measurements predict a mussel's meat?
#
# The edible muscle of a horse mussel, `M`, can be weighed only by opening it. The shell's height
# `Ht`, length `L`, width `W` and mass `S` are easier to get. How many combinations of them do we
# need, and which of them could go unmeasured? This is section 2.4.3 of Yang (2016).

# %%
import numpy as np

from pysdr import datasets, sdr

mussels = datasets.load_mussels()
fit = sdr("M ~ Ht + L + S + W", mussels, method="dr")
print(fit.summary())
fit.plot()

# %% [markdown]
# One combination is enough, and muscle mass rises smoothly along it.
#
# The dimension tests at the foot of the summary would say three. They count every direction in
# which the slices differ, and shell mass grows like the cube of length, so the predictors' own
# curvature shows up as directions. The default rule asks instead whether a second index predicts
# left-out rows any better. Cross-validation agrees with it.

# %%
print(fit.select_dimension("cv"))

# %% [markdown]
# ## Which predictors matter?
#
# The direction loads on `Ht`, yet the smallest p-value is that of `S`. The four measurements are so
# alike that many sets of loadings give nearly the same index. Read loadings with their intervals,
# and leave the question of what matters to the tests.

# %%
fit.plot("loadings")
print(fit.drop1())

# %% [markdown]
# With all four in the model none is clearly needed, since each stands in for the others. As they
# go, shell mass stands out, and it is the one kept.
#
# ## The thesis's analysis
#
# The thesis transforms each predictor to normal scores, which it calls Yeo-Johnson, and uses the
# permutation test of directional regression.

# %%
thesis = {"method": "dr", "transform": "normal-scores", "slices": 5}
print(sdr("M ~ Ht + L + S + W", mussels, **thesis).drop1(test="permutation"))

# %% [markdown]
# **This differs from the thesis.** It prints .118, .011, .084 and .041 for the first step, and
# ends with `S` and `W`. It states neither its slices nor how it treats ties, and we could not
# reproduce those figures. We would not trust either set: [the next vignette](2_which_test.md)
# shows this test rejecting true hypotheses on these very predictors.
#
# ## With two noise predictors
#
# The thesis then replaces `S` and `W` by noise, to see that elimination drops them.

# %%
noise = np.random.default_rng(0).standard_normal((2, 82))
modified = sdr("M ~ Ht + L + Z1 + Z2", mussels.assign(Z1=noise[0], Z2=noise[1]), **thesis)
print(modified.drop1(test="permutation"))
print("The robust test keeps", modified.drop1().kept)

# %% [markdown]
# The noise goes first, and the permutation test ends with `Ht` and `L`, as in the thesis. Its
# p-values for them are smaller than the thesis's .032 and .040. The robust test finds no evidence
# that length adds to height.

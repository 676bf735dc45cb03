# %% [markdown]
# # Surveys and panels
#
# Most methods take the rows for independent draws from the population. In a survey some people were
# likelier to be drawn than others, and in a panel one person gives several rows. Each needs one
# more argument.
#
# ## A survey: who would ban abortion?
#
# The 2011 Canadian Election Study asked 2,231 people. It drew more than their share from the small
# provinces, and one person from each household, so each row has a sampling weight.

# %%
import numpy as np
import pandas as pd

from pysdr import datasets, sdr

survey = datasets.load_ces11()
formula = "abortion ~ importance + education + gender + urban"
fit = sdr(formula, survey, sampling_weights="weight")
print(fit.summary())
fit.plot()

# %% [markdown]
# The response has two classes, so the model is for their log odds. One index is enough, and it is
# mostly the `importance` of religion. A factor is tested whole, whatever its number of levels.
#
# Loadings only compare predictors. `effects()` gives changes in the probability of "Yes", from each
# factor's first level, averaged over the population that the weights describe.

# %%
print(fit.effects().table.round(3))

# %% [markdown]
# Among otherwise similar people, support for a ban is about 42 percentage points higher where
# religion is very important than where it is not important. These are associations, not causes.
#
# Do not give survey weights as `weights=`. Those are frequencies, so a weight of 3,000 would count
# as 3,000 interviews, and everything would be significant.
#
# ## A panel: what goes with a higher wage?
#
# 545 young men reported their wage in each of eight years. `cluster=` names the man, so that the
# tests count 545 independent units and not 4,360. `wage` is a logarithm.

# %%
males = datasets.load_males()
formula = "wage ~ school + exper + union + married + health"
panel = sdr(formula, males, cluster="nr")
print(panel.effects().table.round(3))
panel.plot("effects", terms=["school", "exper", "union"])

# %% [markdown]
# A year of school goes with a wage about 11% higher. The gain from experience is steep in the first
# years and then flattens, a shape that the formula did not have to name. These compare different
# men as well as different years: `cluster=` corrects the inference, and adds no fixed effects.
#
# ## What ignoring the clusters would do
#
# Give each of the first 150 men ten random numbers, which stay the same over the years. None of
# them can matter.

# %%
draws = np.random.default_rng(0).standard_normal((150, 10))
noise = pd.DataFrame(draws, males["nr"].unique()[:150]).add_prefix("noise")
noisy = males[["nr", "wage", "school", "exper"]].join(noise, on="nr", how="inner")
for cluster in ("nr", None):
    tests = sdr("wage ~ . - nr", noisy, cluster=cluster).coordinate_test(list(noise))
    print(f"cluster={cluster!r}: {(tests.table['pvalue'] <= 0.05).sum()} of 10 are significant")

# %% [markdown]
# At the 5% level we expect none or one. Without `cluster=`, each man's luck is counted eight times.
#
# For a survey that drew whole villages or schools, give both arguments.
# [Panels, series, surveys, survival and covariates](../docs/study-designs.md) has the details.

# %% [markdown]
# # How long until a breast cancer returns?
#
# The German Breast Cancer Study Group followed 686 patients until a recurrence or death. For 387 of
# them follow-up ended first, so their times are censored. `Surv(time, event)` says so, as in R.
#
# We want one prognostic score from the patient's age, the tumour's size and grade, the number of
# positive lymph nodes and the level of progesterone receptors, `pgr`. Hormonal therapy is a
# treatment, so we keep it out of the score: a covariate gets a coefficient of its own.

# %%
import matplotlib.pyplot as plt
import numpy as np

from pysdr import compare, datasets, sdr

gbsg = datasets.load_gbsg()
formula = "Surv(rfstime, status) ~ age + size + grade + log(nodes) + log1p(pgr)"
fit = sdr(formula, gbsg, covariates="hormon")
print(fit.summary())
fit.plot()

# %% [markdown]
# One index is enough. It rises with the nodes and falls with the receptors. The plot cuts it into
# quarters, and draws each quarter's Kaplan-Meier curve beside the model's, which is dashed. A high
# index is a poor prognosis.
#
# ## The treatment
#
# A covariate multiplies the time. `effects()` gives the same in days: the change in the mean time
# free of recurrence, counted up to a horizon that the follow-up covers.

# %%
print(np.exp(fit.tidy().loc["Covariates", ["estimate", "lower", "upper"]]).round(2))
print(fit.effects(horizon=5 * 365).table.loc[["hormon"]].round(3))

# %% [markdown]
# At the same score, patients on hormonal therapy stay free of recurrence about a quarter longer.
#
# ## Does age really not matter?
#
# The smooth function bends the index as a whole. It does not bend one predictor within it, so a
# predictor whose own effect is U-shaped can be missed. A spline lets age have its own shape.

# %%
curved = fit.update(". ~ . - age + ns(age, 3)")
print(curved.coordinate_test().table["pvalue"].round(3))
curved.plot("effects", terms=["age", "nodes", "pgr"])

# %% [markdown]
# It does matter: the youngest patients do worst. We tried the spline after seeing the first fit, so
# its p-value is a little optimistic.
#
# ## A patient's outlook

# %%
patient = {"age": 55, "size": 25, "grade": 2, "pgr": 30, "hormon": 1}
days = np.arange(0, 2200, 20)
figure, ax = plt.subplots(figsize=(5, 3.4), layout="constrained")
for nodes in (1, 5, 15):
    chances = curved.predict_survival(patient | {"nodes": [nodes]}, days)
    ax.plot(days / 365.25, chances.iloc[0], label=nodes)
ax.set(xlabel="Years", ylabel="Chance of being alive, with no recurrence", ylim=(0, 1))
ax.legend(title="Positive nodes")

# %% [markdown]
# ## How good is the score?
#
# Concordance is the share of pairs of patients whose order the model gets right, here on left-out
# rows. The baseline is a log-normal regression on the same terms.

# %%
comparison = compare({"age": fit, "spline of age": curved}, folds=5)
scores = comparison.table[["concordance", "se"]].assign(baseline=comparison.baseline["concordance"])
print(scores.round(3))

# %% [markdown]
# The differences are within the noise, so here a linear score is adequate, and now we have checked.
# `fit.link()` fits Cox's model to the index, if hazard ratios are wanted.

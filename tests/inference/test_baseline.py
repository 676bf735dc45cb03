"""The linear models that `compare` sets beside a fit, against statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from support import linear, regression

from pysdr import sdr
from pysdr.inference.baseline import linear_predictions


def baseline(formula, data, **options):
    model = sdr(formula, data, d=0, **options)._fit.model
    (found,) = linear_predictions(model.analysis.families, model.source, model.source, 1)
    return found[-1]


def test_overdispersed_counts_get_the_poisson_fit_with_their_offset():
    data = regression(0, 150, 2, linear)
    data["y"] = np.random.default_rng(1).poisson(np.exp(1 + data.y + data.x1 / 2))
    glm = sm.GLM(data.y, sm.add_constant(data.x0), sm.families.Poisson(), offset=data.x1 / 2)
    found = baseline("y ~ x0 + offset(x1 / 2)", data, family="count")
    assert_allclose(found, glm.fit().predict(), rtol=2e-3)


def test_uncensored_times_get_least_squares_of_their_logarithm_with_the_offset():
    data = regression(0, 150, 2, lambda x, e: np.exp(2 * x[:, 0] + x[:, 1] + e)).assign(seen=True)
    line = sm.OLS(np.log(data.y) - data.x1, sm.add_constant(data.x0)).fit()
    found = baseline("Surv(y, seen) ~ x0 + offset(x1)", data)
    # The errors are t with 1,000 degrees of freedom.
    assert_allclose(np.log(found), line.predict() + data.x1, atol=5e-3)


@pytest.mark.parametrize(("n", "precision"), [(15, 8), (16, 0.01)])
def test_the_penalty_is_heavy_with_under_two_rows_to_a_column(n, precision):
    data = regression(0, n, 8, linear)
    x = stats.zscore(data.drop(columns="y").to_numpy())
    ridge = Ridge(precision).fit(x, data.y)
    assert_allclose(baseline("y ~ .", data), ridge.predict(x))
    logit = LogisticRegression(alpha=precision, tol=1e-9).fit(x, data.y > 0)
    found = baseline("y ~ .", data.assign(y=data.y > 0))
    assert_allclose(stats.logistic.ppf(found), logit.decision_function(x), rtol=0.01, atol=0.01)

"""Offsets and covariates of any size, and predictions far from the data."""

import numpy as np
import pandas as pd
import pytest

from pysdr import SDRWarning, sdr

ROWS = 400


@pytest.fixture
def data():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 5)), columns=list("abcez"))


def test_a_baseline_score_as_the_offset_is_added(data):
    pre = np.round(120 + 10 * data.z)
    data = data.assign(pre=pre, post=np.round(pre + 5 * data.a + 3 * data.e))
    fit = sdr("post ~ a + b + c + offset(pre)", data)
    assert (fit.predict() - data.post).std() < 3.3


@pytest.mark.parametrize(("shift", "family"), [(-14, "count"), (14, "count"), (14, "numeric")])
def test_the_unit_of_an_exposure_changes_no_prediction(data, shift, family):
    data["y"] = np.random.default_rng(1).poisson(np.exp(3 + data.z / 2 + data.a / 2))
    plain = sdr("y ~ a + b + c + offset(o)", data.assign(o=data.z / 2), family=family)
    shifted = sdr("y ~ a + b + c + offset(o)", data.assign(o=data.z / 2 + shift), family=family)
    # The optimiser stops within a fifth of a standard error.
    margins = plain.predict_interval(kind="mean").diff(axis=1)["upper"] / 2
    assert (np.abs(shifted.predict() - plain.predict()) < margins / 1.96 / 5).all()


@pytest.mark.parametrize("effect", [100, 1000])
def test_a_large_effect_on_few_rows_is_not_shrunk(data, effect):
    data["t"] = 1.0 * (data.index < 12)
    fit = sdr("y ~ a + b + c", data.assign(y=data.a + data.e + effect * data.t), covariates="t")
    assert fit.params.iloc[-1] == pytest.approx(effect, abs=1)


def test_the_coding_of_a_rare_covariate_changes_no_pvalue(data):
    data = data.assign(y=data.a + data.e)
    fits = [sdr("y ~ a + b", data.assign(t=k + (data.index < 2)), covariates="t") for k in (0, 1)]
    np.testing.assert_allclose(fits[0].pvalues, fits[1].pvalues, rtol=1e-6)


def test_far_from_the_data_an_interval_holds_its_prediction_and_is_wider(data):
    fit = sdr("y ~ a + b + c", data.assign(y=np.tanh(data.a) + 0.2 * data.e))
    new = pd.DataFrame({"a": [0, 30], "b": 0, "c": 0})
    with pytest.warns(SDRWarning, match="beyond"):
        predicted, interval = fit.predict(new), fit.predict_interval(new)
    assert predicted.between(interval.lower, interval.upper).all()
    near, far = interval.upper - interval.lower
    assert far > 2 * near

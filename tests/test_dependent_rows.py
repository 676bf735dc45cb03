"""Rows that depend on one another: few informative clusters, series in time, and strata."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from support import assert_level

from pysdr import SDRError, sdr
from pysdr.sample.strata import Strata

FOLDER = Path(__file__).parent / "results"
SURVEY = pd.read_csv(FOLDER / "strata.csv")
BY_R = pd.read_csv(FOLDER / "strata_survey.csv").set_index(["design", "term"])
DESIGNS = {
    "rows": {},
    "clusters": {"cluster": "psu"},
    "subset": {"cluster": "psu", "subset": "kept == 1"},
}


def series(seed, n=400, correlation=0.9):
    noise = np.random.default_rng(seed).standard_normal((4, n + 100))
    values = signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, 100:]
    data = pd.DataFrame(values.T, columns=list("abce"))
    return data.assign(y=data.a + data.e, t=np.arange(n))


@pytest.mark.parametrize("left", ["y", "I(y > 0)"])
def test_what_one_cluster_alone_informs_has_no_p_value(left):
    data = series(0, 300, 0).assign(unit=np.arange(300) // 10)
    data["treated"] = 1 * (data.unit == 0)
    as_covariate = sdr(f"{left} ~ a + b", data, d=1, covariates="treated + c", cluster="unit")
    assert as_covariate.pvalues["Covariates"].isna().tolist() == [True, False]
    assert "one row or cluster" in " ".join(str(as_covariate.summary()).split())


@pytest.mark.parametrize("design", DESIGNS)
def test_the_variance_of_a_stratified_mean_is_surveys(design):
    options = DESIGNS[design]
    rows = sdr("y ~ a", SURVEY, "ols", d=1, strata="stratum", sampling_weights="w", **options)
    rows = rows._fit.model.design.sample
    parts = rows.counts * (rows.y[:, 0] - np.average(rows.y[:, 0], weights=rows.counts))
    parts = (parts if rows.units is None else np.bincount(rows.units, parts)) / rows.total_weight
    found = np.linalg.norm(rows.unit_strata.centred(parts[None], rows.unit_copies))
    assert found == pytest.approx(BY_R.std_error[design, "mean"], rel=1e-9)
    if design != "subset":
        assert rows.free_units - 1 == BY_R.df[design, "mean"]


@pytest.mark.parametrize("design", DESIGNS)
def test_stratified_effects_are_near_surveys_slopes(design):
    """With d = 0 the effects are nearly least squares, but each unit's leverage is allowed for."""
    options = {"strata": "stratum", "sampling_weights": "w", "d": 0, "covariates": "a"}
    found = sdr("y ~ b", SURVEY, **options, **DESIGNS[design]).effects().table.loc[["a", "b"]]
    expected = BY_R.loc[design].loc[["a", "b"]]
    assert_allclose(found.estimate, expected.estimate, atol=0.02)
    assert_allclose(found.std_error, expected.std_error, rtol=0.15)


def test_strata_narrow_the_errors_of_loadings_and_covariates_too():
    data = SURVEY.assign(unit=4 * SURVEY.stratum + SURVEY.psu)
    options = {"covariates": "a", "d": 1, "family": "continuous"}
    plain = sdr("y ~ b + w", data, cluster="unit", **options)
    stratified = sdr("y ~ b + w", data, cluster="psu", strata="stratum", **options)
    assert (stratified.bse < 0.9 * plain.bse).all()
    assert "80 clusters (psu), from 20 strata (stratum)" in str(stratified.summary())


def test_a_lone_unit_of_a_stratum_is_not_centred():
    strata = Strata(np.array([0, 1, 1]), np.array([1, 2]))
    assert_allclose(strata.centred(np.array([[5.0, 1, 3]]), np.ones(3)), [[5, -(2**0.5), 2**0.5]])


def test_the_summary_names_time_where_residuals_follow_their_neighbours():
    data = series(0)
    assert "time=" in str(sdr("y ~ a + b", data).summary())
    assert "time=" not in str(sdr("y ~ a + b", data, time="t").summary())
    for other in (data.sample(frac=1, random_state=0), data.sort_values("y")):
        assert "time=" not in str(sdr("y ~ a + b", other).summary())


def test_time_orders_the_rows_whatever_its_type():
    data = series(1, 200)
    dated = data.assign(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(data.t * 7, "D"))
    first = sdr("y ~ y.shift(1) + a + b", data, d=1, time="t")
    second = sdr(first.formula, dated.sample(frac=1, random_state=0), d=1, time="t")
    assert_allclose(first.tidy(), second.tidy(), rtol=1e-6)
    assert "199, in 8 blocks of time (t)" in str(second.summary())


@pytest.mark.parametrize("lag", ["y.shift(1)", "I(y.shift(1) > 0)", "y.rolling(2).mean().shift(1)"])
def test_a_lag_stays_within_its_cluster(lag):
    data = series(2, 300).assign(unit=np.arange(300) // 10, t=np.arange(300) % 10)
    by_unit = data.groupby("unit").y
    before = by_unit.shift(1)
    by_hand = {
        "y.shift(1)": before,
        "I(y.shift(1) > 0)": (before > 0).astype(float).where(before.notna()),
        "y.rolling(2).mean().shift(1)": (before + by_unit.shift(2)) / 2,
    }
    expected = sdr("y ~ z + a", data.assign(z=by_hand[lag]), "ols", d=1)
    shuffled = data.sample(frac=1, random_state=0)
    found = sdr(f"y ~ {lag} + a", shuffled, "ols", d=1, cluster="unit", time="t")
    assert found.nobs == expected.nobs
    assert_allclose(found.directions, expected.directions)


def test_a_short_series_keeps_a_strong_index():
    data = series(3, 60).assign(t=np.arange(60))
    data["y"] = 3 * data.a + 0.3 * np.random.default_rng(0).standard_normal(60)
    assert sdr("y ~ a + b + c", data, time="t").d == 1


@pytest.mark.slow
def test_terms_hold_their_level_in_a_series():
    fits = (sdr("y ~ a + b + c", series(seed), time="t") for seed in range(40))
    assert_level([fit.coordinate_test(["b", "c"]).table["pvalue"] for fit in fits], 0, 0.08)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a + y.shift(0)", {}, "uses the response"),
        ("y ~ a + y.shift(-1)", {}, "uses the response"),
        ("y ~ a + y.diff()", {}, "uses the response"),
        ("y ~ a + I(y - y.shift(1))", {}, "uses the response"),
        ("y ~ a", {"time": "text"}, "time holds text"),
        ("y ~ a", {"time": pd.Categorical(["May", "June"] * 20)}, "time holds text"),
        ("y ~ a", {"time": np.arange(40) % 2}, "too few for a series"),
        ("y ~ a.shift(1)", {"time": np.arange(40) // 2}, "have the same time"),
        ("y ~ a", {"time": "t", "strata": "text"}, "not both"),
    ],
)
def test_what_has_no_meaning_is_refused(formula, options, message):
    with pytest.raises(SDRError, match=message):
        sdr(formula, series(0, 40).assign(text=list("pq") * 20), **options)


@pytest.mark.parametrize("argument", ["time", "strata"])
def test_a_dask_frame_refuses_them_by_name(argument):
    with pytest.raises(SDRError, match=f"{argument}="):
        sdr("y ~ a", dd.from_pandas(series(0, 40), npartitions=2), **{argument: "t"})

"""The edges of a fit: its size, signs and parameters, and the rows that it predicts."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from smooth import literal
from support import linear, regression

from pysdr import SDRError, compare, fold, sdr
from pysdr.model import goodness, ranks, reduction
from pysdr.model.fit import normalise
from pysdr.model.nesting import same_rows
from pysdr.model.parameters import LoadingErrors
from pysdr.smooth.forecast import Points

pytestmark = pytest.mark.filterwarnings("ignore::pysdr.SDRWarning")
DATA = literal.DATA


def test_a_column_is_set_aside_for_its_own_cause():
    data = DATA.assign(same=3.0, copy=1e6 + DATA.x0 / 10)
    found = sdr("y ~ x0 + same + copy", data, "ols").set_aside
    assert found == {"same": "constant", "copy": "aliased"}


def test_a_column_too_large_to_square_is_named():
    with pytest.raises(SDRError, match="x1"):
        sdr("y ~ x0 + x1", DATA.assign(x1=DATA.x1 * 1e200), "ols")


def test_the_fewest_rows_are_four_and_two_more_than_the_columns():
    assert sdr("y ~ x0 + x1", DATA[:4], "ols").nobs == 4
    for right, n in (("x0", 3), ("x0 + x1 + x2", 4)):
        with pytest.raises(SDRError, match="too few"):
            sdr(f"y ~ {right}", DATA[:n], "ols")


def test_gaps_are_blamed_when_they_leave_too_few_rows():
    data = DATA.assign(x2=DATA.x2[:5])
    assert sdr("y ~ x0 + x1 + x2", data, "ols").nobs == 5
    with pytest.raises(SDRError, match="The 5 rows that are left are too few for 4"):
        sdr("y ~ x0 + x1 + x2 + x3", data, "ols")


def test_a_chosen_d_is_no_more_than_the_tests_or_the_method_allow():
    assert sdr("y ~ x0 + x1 + x2", regression(0, 60, 3, linear), "dr").d == 1


def test_the_sign_of_a_direction_is_that_of_its_largest_standardised_loading():
    assert_allclose(normalise(np.array([[0.8], [-0.6]]), np.array([1, 2])), [[-0.8], [0.6]])


def test_a_column_counts_in_a_projection_if_any_direction_uses_it():
    x = DATA[["x0", "x1", "x2"]].to_numpy()
    found = reduction.project(x.T, np.ones(3), np.eye(3, 2), len(x))
    assert_allclose(found, x[:, :2] - 1)


def test_the_parameters_are_the_likelihoods_and_the_other_methods_loadings():
    def beyond_smooths(fit):
        return goodness.effective_df(fit) - fit.smoother.state.effective_df

    assert beyond_smooths(literal.result("band")._fit) == 0
    fit = sdr("y ~ x0 + x1 + x2", DATA, "sir", d=2)._fit
    fit.directions[0, 1] = 0
    assert beyond_smooths(fit) == pytest.approx(2 * (3 - 2))


def test_an_interval_reaches_zero_at_the_level_of_its_p_value():
    b = np.array([[0.6], [0.8]])
    found = LoadingErrors(np.ones(2), b, np.array([[[0.3], [0]]]), np.full((2, 1), 1e9))
    *_, lower, _, pvalue = found.table(1 - 2 * stats.norm.sf(2), False, np.ones(2, bool))[0]
    assert lower == pytest.approx(0, abs=1e-6)
    assert pvalue == pytest.approx(2 * stats.norm.sf(2))


def test_covariates_are_labelled_by_response_and_class():
    two = sdr("y + bent ~ x0", DATA, d=0, covariates="z").params
    assert two["Covariates"].index.tolist() == ["z (y)", "z (bent)"]
    classes = sdr("factor(band) ~ x0", DATA, d=0, covariates="z").params
    assert classes["Covariates"].index.tolist() == [f"z ({k} against 0)" for k in (1, 2, 3)]


def test_another_methods_interval_for_a_mean_is_the_index_models():
    fit = sdr("y ~ x0 + x1", DATA, "save", d=1)
    reference = sdr(fit.formula, DATA).predict_interval(kind="mean")
    assert_allclose(fit.predict_interval(kind="mean"), reference)


def test_a_row_that_lacks_its_group_or_one_covariate_has_no_prediction():
    data = DATA.assign(same=1.0, g=np.where(DATA.site % 2, "u", "v"))
    fit = sdr("y ~ same + x0", data, d=1, group="g", covariates="x1 + x2")
    new = data[:4].assign(g=data.g.mask(data.index == 0), x2=data.x2.mask(data.index == 2))
    assert_allclose(fit.predict(new), fit.predict()[:4].mask(new.index % 2 == 0))
    assert fit.predict(new[:0]).empty
    with pytest.raises(SDRError, match="'w', which the fit never saw"):
        fit.predict(new.assign(g=list("uvwu")))


def test_classes_keep_their_values_when_only_some_are_whole():
    fit = sdr("y ~ x0", DATA.assign(y=np.where(DATA.event, 2.5, 1)), d=0)
    assert fit.predict_proba().columns.tolist() == [1, 2.5]


def test_among_several_responses_classes_have_no_mean_and_no_table_of_probabilities():
    fit = sdr("factor(band) + y ~ x0", DATA, d=0)
    with pytest.raises(SDRError, match="no mean"):
        fit.predict_interval(kind="mean")
    with pytest.raises(SDRError, match="one categorical response"):
        fit.predict_proba()


@pytest.mark.parametrize(
    ("left", "family", "is_label"),
    [("ordered", None, True), ("band", "classes", True), ("band", "ordinal", False)],
)
def test_classes_are_scored_by_their_chances_and_ratings_by_their_mean(left, family, is_label):
    data = DATA.assign(ordered=pd.Categorical(DATA.band, ordered=True))
    fit = sdr(f"{left} ~ x0", data, d=0, family=family)
    assert (fit.predict().dtype == "category") == is_label
    table = compare([fit], folds=2).table
    assert ("accuracy" in table) == is_label
    # With no direction, nearly all of the variance is left.
    assert table["error"].item() == pytest.approx(1, abs=0.02)


def test_the_error_of_survival_is_the_share_of_discordant_pairs():
    table = compare([sdr("Surv(time, event) ~ x0", DATA, d=1)], folds=2).table
    assert table["error"].item() == pytest.approx(1 - table["concordance"].item())


def test_a_censored_value_is_moved_by_a_rank_drawn_beyond_its_limit():
    data = DATA.assign(y=DATA.y.clip(-1, 1))
    fit = sdr("y ~ x0 + x1", data, d=1, family="censored")._fit
    forecast = fit.smoother.forecast
    (outcome,) = forecast.outcomes
    family = outcome.family
    y = data.y.to_numpy()
    eta = forecast.apply(lambda eta: eta, Points.of(fit.model.source))
    to = np.repeat(eta.mean(axis=1, keepdims=True), len(y), axis=1)
    location, scale = family.location_and_scale(eta)
    residual = (family.transformation(y) - location) / scale
    rank = outcome.residuals.cdf(residual)
    u = np.random.default_rng(0).random(len(y))
    drawn = outcome.residuals.quantile(np.where(y == -1, u * rank, rank + u * (1 - rank)))
    residual = np.where(abs(y) == 1, drawn, residual)
    found = ranks.moved(outcome, eta, y, to, np.random.default_rng(0))
    location, scale = family.location_and_scale(to)
    expected = family.transformation.inverse(location + scale * residual).clip(-1, 1)
    assert_allclose(found, expected, atol=1e-6)


def test_a_quantile_residual_is_finite_however_far_out():
    found = ranks._drawn(np.array([0, 1]), np.array([0, 1]), np.random.default_rng(0))
    assert_allclose(stats.norm.ppf(found), [-7, 7], atol=0.1)


MATRICES = np.random.default_rng(0).standard_normal((60, 3, 2))


@pytest.mark.parametrize(
    ("classes", "fitted", "refused"), [(2, (2, 2), (2, 1)), (3, (3, 2), (3, 1))]
)
def test_folded_sir_finds_only_what_its_contrasts_can_span(classes, fitted, refused):
    y = np.array(list("abc"))[np.arange(60) % classes]
    assert fold(MATRICES, y, method="sir", d=fitted).d == fitted
    with pytest.raises(SDRError, match=f"from {classes} slices"):
        fold(MATRICES, y, method="sir", d=refused)


def test_folding_needs_two_more_observations_than_entries():
    x = np.random.default_rng(0).standard_normal((11, 3, 3))
    assert fold(x, x[:, 0, 0]).nobs == 11
    with pytest.raises(SDRError, match="only 10 observations"):
        fold(x[:10], x[:10, 0, 0])


def test_a_constant_row_or_column_limits_d_and_has_no_test():
    x = MATRICES * [[1, 1], [0, 0], [1, 0]]
    y = MATRICES[:, 0, 0]
    fit = fold(x, y, d=(2, 1))
    assert fit.coordinate_test(rows=1).table["pvalue"].isna().all()
    assert "no p-value" in str(fit.coordinate_test(rows=[0, 1]))
    text = " ".join(str(fit.summary()).split())
    assert "3 by 2, constant in 3 of its entries Reduced to: 2 by 1" in text
    assert "converge" not in text
    assert "in 1 of its" in str(fold(MATRICES * [[1, 1], [1, 1], [1, 0]], y).summary())
    for matrices, d in ((x, (3, 1)), (x.mT, (1, 3))):
        with pytest.raises(SDRError, match="varies in only 2 rows and 2 columns"):
            fold(matrices, y, d=d)


@pytest.mark.parametrize("n", [10, 60])
def test_folding_takes_the_slices_that_the_method_would_for_one_side_of_the_matrix(n):
    x = np.random.default_rng(0).standard_normal((n, 2, 2))
    y = x[:, 0, 0]
    slices = sdr("y ~ .", {"y": y, "a": x[:, 0, 1], "b": x[:, 1, 0]}, "dr", d=1).rows["slice"].max()
    assert_allclose(fold(x, y).left, fold(x, y, slices=slices).left)


def test_each_side_of_a_matrix_has_its_own_limit():
    with pytest.raises(SDRError, match="only 3 rows and 1 columns"):
        fold(MATRICES * [1, 0], MATRICES[:, 0, 0], d=(1, 2))


def test_a_method_of_one_direction_has_it_even_in_noise():
    assert sdr("y ~ .", regression(0, 40, 2, lambda x, e: e), "ols").d == 1


def test_with_no_direction_every_row_has_the_same_interval_for_its_mean():
    bounds = sdr("y ~ x0", DATA, "sir", d=0).predict_interval(kind="mean")
    assert_allclose(bounds.std(), 0, atol=1e-12)


def test_a_penalised_fit_of_aliased_columns_can_be_refined():
    fit = sdr("y ~ x0 + I(2 * x0) + x1", DATA, "sir", d=1, ridge=1).refine()
    assert_allclose(fit.directions, sdr("y ~ x0 + x1", DATA, d=1).directions)


def test_rows_that_all_lack_their_group_have_no_prediction():
    fit = sdr("y ~ x0", DATA, d=1, group="event")
    assert fit.predict(DATA[:2].assign(event=np.nan)).isna().all()


def test_partitions_are_told_apart_by_the_sums_of_their_responses_and_events():
    def rows(data):
        return sdr("Surv(time, event) ~ x0", data, d=0)._fit.model.source

    eager = rows(DATA)
    changes = [{}, {"time": DATA.time + 1e-4}, {"event": DATA.event ^ (DATA.index == 0)}]
    lazy = [rows(dd.from_pandas(DATA.assign(**one), npartitions=2)) for one in changes]
    assert [same_rows(one, eager) for one in lazy] == [True, False, False]

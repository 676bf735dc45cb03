"""The counts, levels and cautions that reports state in words."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from smooth import literal
from support import curved, linear, regression

from pysdr import SDRError, SDRWarning, load, sdr
from pysdr.model.term_tests import CoordinateTest
from pysdr.results import summary
from pysdr.results.facts import facts

pytestmark = pytest.mark.filterwarnings("ignore::pysdr.SDRWarning")
DATA = literal.DATA.assign(g=lambda d: np.array(list("uvw"))[d.site % 3])


def words(report):
    return " ".join(str(report).split())


def test_alpha_is_one_less_the_level_and_a_level_under_a_half_is_a_mistake():
    fit = literal.result("y")
    assert_allclose(fit.conf_int(alpha=0.5), fit.conf_int(0.5))
    with pytest.raises(SDRError, match="alpha"):
        fit.conf_int(0.49)


def test_an_interval_is_the_bootstraps_only_when_asked():
    fit = sdr("y ~ x0 + x1 + x2", DATA, "ols")
    assert_allclose(fit.conf_int(), fit.tidy()[["lower", "upper"]])
    with pytest.warns(SDRWarning, match="not their bias"):
        assert_allclose(fit.conf_int(n_resamples=3), fit.bootstrap(n_resamples=3).conf_int())
    partly_linear = sdr("y ~ x0 + x1", DATA, d=1, covariates="z")
    found, own = partly_linear.conf_int(n_resamples=3), partly_linear.conf_int()
    assert_allclose(found.loc["Covariates"], own.loc["Covariates"])


def test_without_a_direction_only_covariates_have_intervals():
    assert len(sdr("y ~ x0", DATA, d=0, covariates="z").conf_int()) == 1
    with pytest.raises(SDRError, match="no direction"):
        sdr("y ~ x0", DATA, d=0).conf_int()


def test_the_facts_count_rows_weights_columns_and_terms():
    data = DATA.assign(x0=DATA.x0.mask(DATA.index == 0))
    found = facts(sdr("y ~ x0 + g", data, "ols", weights="copies", transform="normal-scores")._fit)
    assert found["Observations"] == (
        "179 rows, whose weights total 359; 1 row dropped for missing values"
    )
    assert found["Predictors"] == "3 columns, from 2 terms"
    assert found["Transform"] == "normal-scores, of x0"


@pytest.mark.parametrize(
    ("d", "said"),
    [
        (None, "d = 2, chosen by the index model's tests at 5%"),
        (1, "d = 1, as given; the index model's tests would choose 2"),
    ],
)
def test_the_facts_say_where_d_came_from(d, said):
    fit = sdr("y ~ .", regression(0, 120, 3, curved), "sir", d=d)
    assert facts(fit._fit)["Dimension"] == said


def test_the_facts_say_when_the_method_cannot_find_all_the_directions():
    fit = sdr("y ~ .", regression(0, 120, 3, curved), "sir", slices=2)
    assert facts(fit._fit)["Dimension"].startswith("d = 1, the most that it can find; ")


def test_effects_state_their_rows_their_level_and_each_response():
    found = sdr("y + bent ~ x0", DATA, d=1).effects(0.8)
    assert found.facts["Averaged over"] == "180 rows"
    assert found.facts["Intervals"] == "80%"
    for name, table in zip(("y", "bent"), found.tables, strict=True):
        assert table.attrs["title"] == f"On {name}"
        pd.testing.assert_frame_equal(table, found.table.loc[name])


@pytest.mark.parametrize(
    ("n", "options", "notes"),
    [
        (180, {"d": 1}, set()),
        (180, {"method": "ols"}, {"the index model's effects"}),
        (6, {"method": "ols"}, {"no standard errors"}),
    ],
)
def test_effects_say_where_they_come_from(n, options, notes):
    text = words(sdr("y ~ x0 + x1", DATA[:n], **options).effects())
    assert {
        note for note in ("the index model's effects", "no standard errors") if note in text
    } == notes


def test_a_term_without_a_test_is_noted_and_left_out_of_the_adjustment():
    fit = sdr("y ~ x0 + x2 + same", DATA.assign(same=1), "ols", cluster="site")
    found = fit.coordinate_test(adjust="holm")
    assert_allclose(found.table["pvalue"]["x0"], 2 * found.table["pvalue_unadjusted"]["x0"])
    assert "A term with no p-value" in words(found)
    assert "group" not in found.null
    assert "and the group" in sdr("y ~ x0", DATA, d=0, group="event").coordinate_test().null


def test_the_tests_of_d_go_one_past_the_fits_own():
    fit = sdr("y ~ .", regression(0, 100, 7, linear), "sir", d=4, slices=8)
    assert fit.dimension_test("asymptotic").table.index.tolist() == [0, 1, 2, 3, 4]


def test_the_default_counts_are_those_of_the_manual():
    fit = sdr("y ~ x0 + x1", DATA[:30], "sir", d=1)
    assert "500 resamples" in fit.dimension_test("bootstrap", max_d=1).test
    assert len(fit.bootstrap().distances) == 200
    assert len(fit.influence().largest()) == 10
    assert len(sdr("y ~ .", regression(0, 60, 5, linear), d=1).dimension_test().table) == 4
    ladle = fit.select_dimension("ladle").table
    assert_allclose(ladle, fit.select_dimension("ladle", n_resamples=200).table)


def test_an_elimination_lists_what_it_dropped():
    assert sdr("y ~ x0 + x2", DATA, "ols").drop1(1e-4).facts["Dropped"] == "x2"


def test_influence_names_a_row_that_no_fit_can_do_without():
    fit = sdr("y ~ x0 + only", DATA.assign(only=DATA.index == 4), "ols")
    assert "have no SIF: 4." in words(fit.influence())


@pytest.mark.parametrize(
    ("options", "caveat"),
    [({"d": 1}, None), ({"d": 2}, "no width"), ({"method": "ols"}, "not their bias")],
)
def test_a_bootstrap_says_why_its_intervals_may_not_cover(options, caveat):
    text = words(sdr("y ~ x0 + x1", DATA, **options).bootstrap(n_resamples=2))
    assert [one for one in ("no width", "not their bias") if one in text] == [caveat] * bool(caveat)


def test_a_bootstraps_report_leaves_out_only_the_loadings_of_zero():
    data = regression(0, 60, 4, linear)
    fit = sdr("y ~ .", data, "lasso-sir", d=1, penalty=0.3)
    assert fit.bootstrap(n_resamples=2).tables[0]["loading"].tolist() == [1]


def test_eigenvalues_are_shown_with_their_cumulative_share_of_size():
    fit = sdr("y ~ .", regression(0, 60, 8, curved), "phd", d=6)
    (table,) = (one for one in fit.summary().tables if "Eigenvalues" in one.attrs["title"])
    sizes = fit.eigenvalues.abs()
    assert table.attrs["title"] == "Eigenvalues, the first 7 of 8"
    assert table.index.tolist() == list(range(1, 8))
    assert_allclose(table, np.c_[fit.eigenvalues, sizes.cumsum() / sizes.sum()][:7])


def test_an_eigenvalue_that_is_only_rounding_is_shown_as_zero():
    fit = sdr("y ~ .", regression(0, 60, 3, linear), "sir", d=1, slices=2)
    assert fit.summary().tables[-1]["eigenvalue"].tolist()[1:] == [0, 0]


CURVED = regression(0, 120, 3, curved).assign(e=lambda d: np.cos(d.index), z=lambda d: d.index % 7)
NOTES = [
    "There is no direction",
    "may be noise",
    "not shown",
    "span all the predictors",
    "shown as refined",
    "typical response is not the mean",
]


@pytest.mark.parametrize(
    ("formula", "options", "notes"),
    [
        ("y ~ x0 + x1", {}, {"span all the predictors"}),
        ("y ~ x0 + x1", {"d": 0}, {"There is no direction"}),
        ("y ~ x0 + x1", {"d": 1}, {"not shown"}),
        ("y ~ x0", {"method": "ols"}, {"shown as refined"}),
        ("e ~ x2", {"d": 1}, {"may be noise"}),
        (
            "y + I(y > 0) ~ x0",
            {"d": 1, "covariates": "z", "family": ["continuous", None]},
            {"typical response is not the mean"},
        ),
    ],
)
def test_a_summary_has_just_the_notes_that_apply(formula, options, notes):
    text = words(sdr(formula, CURVED, **options).summary())
    assert {note for note in NOTES if note in text} == notes


@pytest.mark.parametrize(
    ("left", "pvalues", "note"),
    [
        ("e", [0.04, 0.5], "may be chance"),
        ("e", [0.06, 0.5], None),
        ("y", [0.06, 0.5], "matter together"),
        ("y", [0.04, 0.5], None),
    ],
)
def test_a_summary_says_when_the_terms_tests_and_that_of_d_disagree(
    left, pvalues, note, monkeypatch
):
    table = pd.DataFrame({"statistic": 1.0, "pvalue": pvalues})
    monkeypatch.setattr(CoordinateTest, "table", lambda *_: table)
    text = words(sdr(f"{left} ~ x0 + x2", CURVED).summary())
    assert [one for one in ("may be chance", "matter together") if one in text] == [note] * bool(
        note
    )


def test_one_direction_astray_is_enough_for_the_caution():
    half = regression(0, 80, 3, lambda x, e: 2 * x[:, 0] + x[:, 1] ** 2 + e / 4)
    # Every slice then has a mean of zero in x1.
    fit = sdr("y ~ .", pd.concat([half, half.assign(x1=-half.x1)]), "sir", d=2)
    assert "may not suit the data" in words(fit.summary())


def test_of_many_columns_a_summary_keeps_the_largest_loadings_and_least_p_values(monkeypatch):
    monkeypatch.setattr(summary, "_MOST_INTERVALS", 3)
    monkeypatch.setattr(summary, "MOST_ROWS", 2)
    fit = sdr("y ~ x2 + x3 + x1 + x0", regression(0, 120, 4, curved), "dr", d=2)
    first, _, tests, *_ = fit.summary().page.tables
    sizes = fit.standardised_directions.abs().max(axis=1)
    assert set(first.frame.index) == set(sizes.nlargest(3).index)
    assert "3 largest of 4" in first.title
    for table in (first, tests):
        assert table.frame.index[list(table.preview)].tolist() == ["x1", "x0"]


@pytest.mark.parametrize("n", [10, 60])
def test_a_sparse_fits_summary_shows_the_columns_that_it_selected(n):
    fit = sdr("y ~ .", regression(0, n, 8, linear), "lasso-sir", d=1, penalty=0.3, slices=3)
    table = fit.summary().tables[0]
    selected = fit.directions.index[fit.directions["Dir1"] != 0]
    assert table.index.tolist() == selected.tolist()
    assert f"for the {len(selected)} columns selected" in table.attrs["title"]


@pytest.mark.parametrize(("covariates", "df"), [("z", []), ("z + g", [1, 2])])
def test_covariates_have_a_table_of_tests_if_one_has_several_columns(covariates, df):
    tables = sdr("y ~ x0", DATA, d=0, covariates=covariates).summary().tables
    assert [one for table in tables if "df" in table for one in table["df"]] == df


def test_a_methods_own_table_is_shown_whole_and_apart_from_its_directions():
    fit = sdr("y ~ x0 + x1", DATA, "cluster-ols", k=2)
    own, directions = fit.summary().tables[-2:]
    assert [*own, *directions.index] == fit.details["clusters"].columns.tolist()
    assert_allclose(directions.T, fit.details["clusters"][["x0", "x1"]])


def test_inflation_under_ten_is_not_worth_a_note():
    data = DATA.assign(x2=DATA.x0 + DATA.x2 / 2.5)
    assert 4 < np.linalg.inv(data[["x0", "x2"]].corr())[0, 0] < 10
    assert "inflation" not in words(sdr("y ~ x0 + x2", data, d=1).summary())


@pytest.mark.parametrize(("pvalue", "kept"), [(0.049, ["x0"]), (0.051, [])])
def test_terms_are_dropped_above_five_percent(pvalue, kept, monkeypatch):
    def table(self, model, sets, labels):
        return pd.DataFrame({"statistic": 1.0, "pvalue": pvalue}, pd.Index(labels, name="term"))

    monkeypatch.setattr(CoordinateTest, "table", table)
    fit = sdr("y ~ x0", DATA, "ols")
    assert fit.drop1().kept == fit.step().kept == kept


def test_a_search_lists_its_net_changes_and_the_moves_that_it_did_not_make(monkeypatch):
    def table(self, model, sets, labels):
        """x1 and x2 each enter, and x2 then makes x0 and x1 needless."""
        has_x2 = "x2" in model.names
        pvalues = [{"x2": 0.01}.get(label, 0.5 if has_x2 else 0.001) for label in labels]
        return pd.DataFrame({"statistic": 1.0, "pvalue": pvalues}, pd.Index(labels, name="term"))

    monkeypatch.setattr(CoordinateTest, "table", table)
    path = sdr("y ~ x0", DATA, "ols").step("x1 + x2")
    assert path.moves["term"].tolist() == ["x1", "x2", "x0", "x1"]
    assert (path.added, path.dropped) == (["x2"], ["x0"])
    assert (path.facts["Added"], path.facts["Dropped"]) == ("x2", "x0")
    assert path.tables[-1]["pvalue"].tolist() == [0.01, 0.5, 0.5]


def test_add1_says_why_a_term_has_no_p_value():
    found = sdr("y ~ x0", DATA.assign(same=1), "ols").add1(["same", "x1"], test="robust")
    assert "A term with no p-value" in words(found)


def test_the_default_quantile_is_the_median_and_no_time_is_negative():
    fit = sdr("Surv(time, event) ~ x0", DATA, d=1)
    assert_allclose(fit.predict_quantile()[0.5], fit.predict())
    with pytest.raises(SDRError, match="0 or more"):
        fit.predict_survival(None, [1, -1])


def test_a_loaded_fit_names_its_directions_and_cannot_resample(tmp_path):
    literal.result("y").save(tmp_path / "fit")
    loaded = load(tmp_path / "fit")
    assert loaded.directions.columns.tolist() == ["Dir1"]
    with pytest.raises(SDRError, match="fitted rows"):
        loaded.conf_int(n_resamples=10)


@pytest.mark.parametrize(("d", "rows"), [(1, 3), (3, 4)])
def test_the_index_tests_of_d_go_one_past_both_the_given_and_the_chosen(d, rows, monkeypatch):
    monkeypatch.setattr("pysdr.results.hypotheses._LEAST_NULLS", 1)
    fit = sdr("y ~ .", regression(0, 120, 5, curved), "dr", d=d)
    assert len(fit.dimension_test().table) == rows


def test_with_too_few_rows_for_errors_a_summary_still_shows_the_covariates():
    fit = sdr("y ~ x0 + x1", DATA[:7], d=1, covariates="z")
    assert fit.summary().tables[1]["estimate"].item() == fit.params["Covariates", "z"]

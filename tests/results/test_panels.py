"""The numbers behind the plots' smaller parts: strata, marks, bands and captions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial import Delaunay
from smooth import literal
from statsmodels.duration.survfunc import SurvfuncRight
from support import curved, linear, regression

from pysdr import sdr
from pysdr.display import diagnostic_plots, plots
from pysdr.results import curves, effect_curves
from pysdr.results.scene import Scene

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the fitted range")
DATA = literal.DATA.assign(g=lambda d: np.where(d.site % 3, "v", "u"))


def scene(fit, level=0.9):
    return Scene(fit._fit, level)


def drawn(monkeypatch, module, name, draw):
    """The arguments, after the canvas, with which `draw` reaches a function of the display."""
    calls = []
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or function(*given))
    draw()
    return calls[0][1:]


@pytest.mark.parametrize(("events", "count"), [(20, 2), (44, 2), (45, 3)])
def test_a_stratum_of_survival_has_fifteen_events_and_marks_its_censored_rows(events, count):
    data = DATA.assign(event=DATA.index < events)
    fit = sdr("Surv(time, event) ~ x0", data, d=1)
    (panel,) = curves.survival(scene(fit))
    assert len(panel.labels) == count
    assert panel.title.endswith("of Dir1")
    lowest = data.nsmallest(len(data) // count, "x0")
    assert_allclose(np.sort(panel.censored[0].x), np.sort(lowest.time[~lowest.event]))
    assert_allclose(panel.fitted[0].x[[0, -1]], [0, lowest.time.max()])


def test_a_thinned_kaplan_meier_curve_keeps_its_ends(monkeypatch):
    monkeypatch.setattr(curves, "_MOST_STEPS", 5)
    data = DATA.assign(x0=1.0 * (DATA.x0 > 0))
    (panel,) = curves.survival(scene(sdr("Surv(time, event) ~ x0", data, d=1)))
    steps = panel.observed[0]
    assert (steps.x[0], steps.y[0]) == (0, 1)
    assert steps.x[-1] == data.time[data.x0 == 0].max()


def test_tied_strata_are_named_by_their_range_and_censored_rows_sit_on_their_step():
    data = DATA.assign(x0=np.digitize(DATA.x0, [-0.3, 0.3]).clip(0, 2), time=np.ceil(DATA.time))
    data.loc[:9, "x0"] = -1
    (panel,) = curves.survival(scene(sdr("Surv(time, event) ~ x0", data, d=1)))
    lowest = data[data.x0 <= 0]
    mean = data.x0.mean()
    assert panel.labels[0] == f"{-1 - mean:.3g} to {-mean:.3g} (n = {len(lowest)})"
    wanted = SurvfuncRight(lowest.time, lowest.event)
    chances = np.r_[1, wanted.surv_prob]
    lost = panel.censored[0]
    assert_allclose(lost.y, chances[np.searchsorted(wanted.surv_times, lost.x, "right")])


def test_a_surface_covers_the_rows_hull_whatever_the_units():
    data = regression(0, 150, 3, curved) * [30, 1, 1, 1]
    fit = sdr("y ~ .", data, "dr", d=3)
    (panel,), note = curves.surfaces(scene(fit))
    plane = fit.reduce().to_numpy()[:, :2]
    assert_allclose([panel.x[[0, -1]], panel.y[[0, -1]]], np.c_[plane.min(0), plane.max(0)])
    inside = Delaunay(plane).find_simplex(np.dstack(np.meshgrid(panel.x, panel.y))) >= 0
    shown = ~np.isnan(panel.heights)
    assert shown[inside].all()
    assert shown.mean() < inside.mean() + 0.07
    assert "other index at its median" in note


def test_each_of_several_classes_has_its_shares_in_two_strata_at_least():
    data = DATA[:38]
    ((panel,), _) = curves.sections(scene(sdr("factor(band) ~ x0", data, d=1)))
    shares = pd.crosstab(data.x0 > data.x0.median(), data.band, normalize="index")
    assert_allclose([one.y for one in panel.shares], shares.T)


def test_ratings_are_jittered_about_their_values_by_less_than_their_least_gap():
    data = DATA.assign(y=np.array([0, 4, 8, 48])[DATA.band])
    ((panel,), _) = curves.sections(scene(sdr("y ~ x0", data, d=1, family="ordinal")))
    jitter = panel.dots.y - data.y
    assert_allclose([jitter.min(), jitter.max()], [-0.6, 0.6], atol=0.05)


def test_a_certain_class_has_a_finite_band():
    data = DATA.assign(y=DATA.x0 > 0, x0=DATA.x0 * np.where(DATA.index == 0, 50, 1))
    ((panel,), _) = curves.sections(scene(sdr("y ~ x0", data, d=1)))
    assert np.isfinite(panel.curves[0].confidence).all()


def test_groups_with_their_own_curves_are_not_held_fixed():
    ((panel,), note) = curves.sections(scene(sdr("y ~ x0", DATA, d=1, group="g")))
    assert (panel.key.title, panel.key.labels, note) == ("g", ["u", "v"], "")
    ((panel,), note) = curves.sections(scene(sdr("factor(band) ~ x0", DATA, d=1, group="g")))
    assert panel.key.title == "factor(band)"
    assert "group at v" in note


def test_the_quartiles_of_residuals_stand_at_their_stratas_medians():
    fit = sdr("y ~ x0", DATA, d=1)
    (panel,), note = curves.residuals(scene(fit, None))
    strata = np.sort(fit.predict()).reshape(9, 20)
    assert_allclose(panel.quartiles[0].x, strata[:, 9])
    assert panel.normal.confidence is None
    assert "randomised" not in note


@pytest.mark.parametrize("design", [{"cluster": "site"}, {"weights": "copies"}])
def test_a_normal_plot_has_no_band_unless_the_rows_are_independent_and_equal(design):
    fit = sdr("factor(band) ~ x0", DATA, d=1, **design)
    (panel,), note = curves.residuals(scene(fit))
    assert panel.normal.confidence is None
    assert panel.xlabel == "Fitted P(factor(band) = 0)"
    assert_allclose(panel.dots.x, fit.predict_proba()[0])
    assert "randomised" in note


def test_an_effect_curves_band_has_the_level_asked_for_and_its_rug_is_in_range():
    fit = sdr("y ~ x0", DATA, d=1)._fit
    (wide,), _ = effect_curves.panels(fit, 0.95, None)
    (narrow,), note = effect_curves.panels(fit, 0.6, None)
    assert "60% confidence" in note
    widths = [np.ptp(panel.curves[0].confidence, axis=0) for panel in (narrow, wide)]
    ratio = np.divide(*stats.t.ppf([0.8, 0.975], len(DATA) - 1))
    assert_allclose(np.divide(*widths), ratio)
    x = narrow.curves[0].x
    assert_allclose(narrow.rug, DATA.x0[DATA.x0.between(x[0], x[-1])])
    assert narrow.ylabel == "y"


def test_of_many_variables_the_effects_plot_shows_those_that_load_most():
    fit = sdr("y ~ .", regression(0, 24, 13, linear), "sir", d=2, slices=3)
    panels, note = effect_curves.panels(fit._fit, None, None)
    sizes = (fit.standardised_directions**2).sum(axis=1)
    assert [panel.xlabel for panel in panels] == sizes.nlargest(12).index.tolist()
    assert "12 of 13" in note


def test_clusters_are_drawn_on_the_principal_components_of_the_correlations(monkeypatch):
    data = DATA[["y", "x0", "x1", "x2"]].assign(x1=10 * (DATA.x0 + DATA.x1))
    fit = sdr("y ~ .", data, "cluster-ols", k=2)
    plane, _, _, codes, _ = drawn(
        monkeypatch, diagnostic_plots, "clusters", lambda: fit.plot("clusters")
    )
    u, lengths, _ = np.linalg.svd(stats.zscore(data.iloc[:, 1:]), full_matrices=False)
    assert_allclose(np.abs(plane), np.abs(u * lengths)[:, :2])
    assert [name.split()[2] for name in plane] == ["1", "2"]
    assert (codes + 1 == fit.rows["cluster"]).all()


def test_without_a_direction_the_pairs_show_the_leading_one_by_class(monkeypatch):
    fit = sdr("event ~ x0 + x1", DATA, "dr", d=0)
    (points,) = drawn(monkeypatch, plots, "pairs", lambda: fit.plot("pairs"))
    assert_allclose(points.reduced, fit.update(d=1).reduce())
    assert (points.codes == DATA.event).all()


def test_the_loadings_bars_are_captioned_with_their_level(monkeypatch):
    fit = sdr("y ~ x0 + x1", DATA, "ols")
    for draw in (
        lambda: fit.plot("loadings", level=0.8),
        lambda: fit.bootstrap(n_resamples=3).plot(0.8),
    ):
        assert drawn(monkeypatch, plots, "loadings", draw)[2].startswith("Bars are 80% ")


def test_of_too_many_rows_a_random_few_are_shown_and_counted():
    fit = sdr("y ~ x0", DATA, d=1)._fit
    (panel,), note = curves.residuals(Scene(fit, None, most_rows=50))
    assert len(set(panel.dots.x)) == 50
    assert "A random 50 of 180 rows" in note
    assert Scene(fit, None).sampling_note == ""


def test_two_numbers_are_drawn_as_the_chance_of_the_second():
    fit = sdr("y ~ x0", DATA.assign(y=np.where(DATA.event, 5, 2)), d=1)
    ((panel,), _) = curves.sections(scene(fit))
    assert panel.ylabel == "P(y = 5)"


def test_survival_is_mapped_at_the_median_time():
    (response,) = scene(sdr("Surv(time, event) ~ x0", DATA, d=1)).responses
    assert response.label == f"P(time > {np.sort(DATA.time)[89]:.2g})"


@pytest.mark.parametrize(("d", "held"), [(2, "index at its median"), (3, "indices at their")])
def test_the_other_indices_are_held_at_their_medians(d, held):
    fit = sdr("y ~ x0 + x1 + x2", DATA.assign(x0=DATA.x0 + 5), "dr", d=d)
    shown = Scene(fit._fit, None, most_rows=61)
    x = shown.at({0: np.array([-1.0, 2.0])}, 0).x
    medians = fit.reduce().iloc[shown.positions].median()
    found = fit.reduce(pd.DataFrame(x, columns=["x0", "x1", "x2"]))
    assert_allclose(found, [[-1, *medians[1:]], [2, *medians[1:]]])
    assert held in shown.held(1, False)


@pytest.mark.parametrize("d", [1, 2])
def test_unordered_classes_on_two_directions_are_summarised_by_a_map(d):
    ax = sdr("factor(band) ~ x0 + x1", DATA, d=d).plot(intervals=False).axes[0]
    assert ax.get_ylabel() == ("Dir2" if d == 2 else "Probability")


def test_a_share_that_was_moved_past_one_is_drawn_at_one():
    shares = curves._shares(np.arange(4.0), np.array([-1, 0, 1, 2]), np.ones(4))
    assert shares.y.tolist() == [0, 1]


def test_a_factors_effects_are_drawn_at_its_commonest_levels(monkeypatch):
    monkeypatch.setattr(effect_curves, "_MOST_LEVELS", 2)
    data = DATA.assign(g=np.array(list("uvvwww"))[DATA.site % 6])
    fit = sdr("y ~ x0 + g", data, d=1)
    ax = fit.plot("effects", terms="g").axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["v", "w"]
    means = [fit.predict(data.assign(g=level)).mean() for level in "vw"]
    assert_allclose(ax.lines[0].get_ydata(), means)

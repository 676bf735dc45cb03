import io
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from scipy import stats
from smooth import literal
from statsmodels.duration.survfunc import SurvfuncRight
from support import DATA, linear, regression

from pysdr import SDRError, datasets, sdr
from pysdr.model import ranks
from pysdr.results import curves, effect_curves
from pysdr.results.scene import Scene

KINDS = ["summary", "residuals", "effects", "surface", "loadings"]
# Each response's model is true.
STUDIES = {
    "continuous": ("y ~ a + b", {}),
    "another method": ("y ~ a + b", {"method": "dr"}),
    "covariates": ("shifted ~ a + b", {"covariates": "g"}),
    "groups": ("shifted ~ a + b", {"group": "g"}),
    "survey": ("y ~ a + b", {"sampling_weights": "w", "cluster": "unit"}),
    "count": ("count ~ a + b + offset(log(w))", {}),
    "floor": ("floored ~ a + b", {}),
    "survival": ("Surv(time, event) ~ a + b", {}),
    "binary": ("two ~ a + b", {}),
    "ordinal": ("rating ~ a + b", {}),
    "classes": ("factor(rating) ~ a + b", {}),
    "several": ("y + two ~ a + b", {}),
}


@cache
def study(name):
    rng = np.random.default_rng(0)
    n = 800
    a, b, noise = rng.normal(size=(3, n))
    mean = a + 0.5 * b**2
    y = mean + 0.5 * noise
    w = rng.uniform(1, 4, n)
    g = rng.choice(["u", "v"], n)
    latent = mean + rng.logistic(size=n)
    limit = rng.exponential(6, n)
    columns = {"a": a, "b": b, "w": w, "g": g, "y": y, "unit": np.arange(n) // 8}
    columns |= {"shifted": y + 3 * (g == "v"), "floored": y.clip(0), "two": latent > 0}
    columns |= {"count": rng.poisson(w * np.exp(mean / 3)), "rating": np.digitize(latent, [0, 2])}
    columns |= {"time": np.minimum(np.exp(y), limit), "event": np.exp(y) < limit}
    formula, options = STUDIES[name]
    return sdr(formula, pd.DataFrame(columns), d=2, **options)


def scene(fit):
    return Scene(fit._fit, 0.95)


def test_the_summary_plot_shows_the_rows_and_what_predict_gives():
    data = DATA["mussels"]
    fit = sdr("M ~ .", data, d=1)
    ax = fit.plot().axes[0]
    index = fit.reduce()["Dir1"]
    assert_allclose(ax.collections[0].get_offsets(), np.c_[index, data.M])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Dir1", "M")
    drawn = [np.interp(index, *line.get_data()) for line in ax.lines]
    wanted = np.c_[fit.predict(), fit.predict_interval()].T
    # The lines are straight between their points, and a bound steps through tied values.
    assert_allclose(drawn[0], wanted[0], atol=0.02)
    # A row's interval also has the error from its predictors off the line that is drawn.
    assert np.median(np.abs(drawn - wanted) / (wanted[2] - wanted[1]), axis=1).max() < 0.01


def test_many_rows_are_drawn_as_a_density_of_them_all():
    figure = sdr("y ~ .", regression(0, 60_000, 2, linear), d=1).plot()
    assert figure.axes[0].images[0].get_array().sum() == 60_000


@pytest.mark.parametrize("name", STUDIES)
def test_every_plot_draws_every_kind_of_study_in_the_users_axes(name):
    figure, axes = plt.subplots(1, len(KINDS))
    before = plt.get_fignums()
    for kind, ax in zip(KINDS, axes, strict=True):
        assert study(name).plot(kind, ax=ax) is figure
        assert ax.has_data()
    assert plt.get_fignums() == before


@pytest.mark.parametrize("name", ["continuous", "another method", "covariates", "survey"])
def test_the_prediction_band_holds_the_points_that_are_drawn_with_it(name):
    panels, note = curves.sections(scene(study(name)))
    for panel in panels:
        (curve,) = panel.curves
        lower, upper = (np.interp(panel.dots.x, curve.x, edge) for edge in curve.prediction)
        inside = (lower <= panel.dots.y) & (panel.dots.y <= upper)
        assert inside.mean() == pytest.approx(0.95, abs=0.02)
    assert "partial residuals" in note
    assert ("directions as known" in note) == (name == "another method")


@pytest.mark.parametrize("name", STUDIES)
def test_quantile_residuals_are_normal_when_the_model_is_true(name):
    for panel in curves.residuals(scene(study(name)))[0]:
        assert stats.kstest(panel.dots.y, "norm").pvalue > 0.01


def test_quantile_residuals_show_errors_with_two_modes():
    data = regression(0, 800, 2, lambda x, e: x[:, 0] + np.sign(e) + e / 5)
    (panel,), _ = curves.residuals(scene(sdr("y ~ .", data, d=1)))
    assert stats.kstest(panel.dots.y, "norm").pvalue < 0.001


def test_kaplan_meier_curves_are_those_of_statsmodels_in_each_quarter():
    data = datasets.load_gbsg()
    weights = 1 + np.arange(len(data)) % 3
    fit = sdr("Surv(rfstime, status) ~ nodes + pgr + size", data, d=1, weights=weights)
    rows = data.assign(index=fit.reduce()["Dir1"]).loc[data.index.repeat(weights)]
    highest = rows[rows["index"] > np.quantile(rows["index"], 0.75, method="inverted_cdf")]
    wanted = SurvfuncRight(highest.rfstime, highest.status)
    times, chances = next(
        x for x in fit.plot().axes[0].lines if "highest" in x.get_label()
    ).get_data()
    assert_allclose(chances[np.searchsorted(times, wanted.surv_times)], wanted.surv_prob)


@pytest.mark.filterwarnings("ignore:.*beyond the fitted range")
def test_an_effect_curve_is_the_mean_prediction_with_the_variable_set():
    data = DATA["mussels"].assign(kind=np.arange(82) % 3)
    fit = sdr("M ~ log(S) + L + factor(kind)", data, d=1)
    panels, _ = effect_curves.panels(fit._fit, 0.95, ["S", "kind"])
    assert [panel.ticks for panel in panels] == [None, ["0", "1", "2"]]
    for panel in panels:
        (curve,) = panel.curves
        wanted = [fit.predict(data.assign(**{panel.xlabel: x})).mean() for x in curve.x]
        assert_allclose(curve.y, wanted)


def test_the_surface_is_the_true_function():
    fit = study("continuous")
    (panel,), _ = curves.surfaces(scene(fit))
    rows = fit._fit.model.source.x
    columns = np.abs(panel.x[:, None] - panel.dots.x).argmin(axis=0)
    lines = np.abs(panel.y[:, None] - panel.dots.y).argmin(axis=0)
    errors = panel.heights[lines, columns] - rows[:, 0] - 0.5 * rows[:, 1] ** 2
    assert np.isnan(errors).mean() < 0.01
    assert np.nanmean(np.abs(errors)) < 0.1


@pytest.mark.parametrize("p", [2, 6, 40])
def test_the_loadings_names_are_whole_apart_and_inside_the_figure(p):
    data = regression(0, 300, p, linear)
    names = [f"a_rather_long_name_{j}_" + "that_goes_on_" * (j % 7) for j in range(p)]
    figure = sdr("y ~ .", data.set_axis([*names, "y"], axis=1), "sir", d=2).plot(
        "loadings", intervals=False
    )
    figure.canvas.draw()
    ax = figure.axes[0]
    assert [label.get_text().replace("\n", "") for label in ax.get_yticklabels()] == names
    for labels in (ax.get_yticklabels(), ax.get_xticklabels()):
        boxes = [label.get_window_extent() for label in labels]
        assert all(box.x0 >= 0 and box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("kind", ["summary", "residuals", "effects", "loadings", "scree"])
def test_the_colour_replaces_the_default(kind):
    out = io.StringIO()
    study("another method").plot(kind, color="purple").savefig(out, format="svg")
    assert to_hex("purple") in out.getvalue()
    assert "#0072b2" not in out.getvalue()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("summary", {"color": "bleu"}, "color must be"),
        ("summary", {"ax": "left"}, "ax must be"),
        ("summary", {"terms": "S"}, "terms= is for"),
        ("effects", {"terms": "s"}, "Did you mean 'S'"),
        ("surface", {}, "needs two directions"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(kind, options, message):
    with pytest.raises(SDRError, match=message):
        sdr("M ~ .", DATA["mussels"], d=1).plot(kind, **options)


@pytest.mark.parametrize(
    "kind", ["summary", "pairs", "loadings", "clusters", "residuals", "effects"]
)
def test_dollar_signs_in_names_stay_text(kind):
    data = regression(0, 60, 2, linear).set_axis([r"$a_$", r"$\bad$", r"$^$"], axis=1)
    figure, out = (
        sdr("`$^$` ~ .", data, "cluster-ols", k=2).plot(kind, intervals=False),
        io.StringIO(),
    )
    figure.savefig(out, format="svg")
    assert "$" in out.getvalue()


@pytest.mark.parametrize("left", ["y", "event", "cases"])
def test_a_curves_bands_are_the_intervals_of_prediction(left):
    fit = sdr(f"{left} ~ x0", literal.DATA, d=1, cluster="site")
    ((panel,), _) = curves.sections(Scene(fit._fit, 0.8))
    (curve,) = panel.curves
    new = {"x0": curve.x[5:-5] + literal.DATA.x0.mean()}
    wanted = fit.predict_proba(new)[True] if left == "event" else fit.predict(new)
    assert_allclose(curve.y[5:-5], wanted)
    assert_allclose(
        curve.confidence.T[5:-5], fit.predict_interval(new, 0.8, kind="mean"), rtol=1e-6
    )
    if left == "event":
        strata = literal.DATA.groupby(pd.qcut(literal.DATA.x0, 9), observed=True)
        assert_allclose(panel.shares[0].y, strata.event.mean())
        assert_allclose(panel.shares[0].x, strata.x0.mean() - literal.DATA.x0.mean())
    else:
        assert_allclose(curve.prediction.T[5:-5], fit.predict_interval(new, 0.8))


def test_each_group_has_its_own_curve_over_its_own_rows():
    data = regression(0, 200, 1, linear).assign(g=lambda d: np.where(d.x0 + d.y > -1, "v", "u"))
    fit = sdr("y ~ x0", data, d=1, group="g")
    ((panel,), _) = curves.sections(scene(fit))
    index = fit.reduce()["Dir1"]
    for level, curve in zip("uv", panel.curves, strict=True):
        own = data.g == level
        assert_allclose(curve.x[[0, -1]], [index[own].min(), index[own].max()])
        assert_allclose(np.interp(index[own], curve.x, curve.y), fit.predict()[own], atol=0.005)
    assert "group at v" in scene(fit).held(1, True)


def test_a_map_shows_the_likeliest_class():
    fit = study("classes")
    (panel,), _ = curves.surfaces(scene(fit))
    columns = np.abs(panel.x[:, None] - panel.dots.x).argmin(axis=0)
    lines = np.abs(panel.y[:, None] - panel.dots.y).argmin(axis=0)
    # A row lies up to half a cell from its point of the grid.
    assert np.mean(panel.heights[lines, columns] == fit.predict().cat.codes) > 0.97


def test_the_normal_plot_has_the_ranks_of_order_statistics():
    (panel,), _ = curves.residuals(Scene(study("continuous")._fit, 0.9))
    rank = np.arange(1, 801)
    assert_allclose(panel.normal.x, stats.norm.ppf((rank - 0.5) / 800))
    assert_allclose(panel.normal.y, np.sort(panel.dots.y))
    assert_allclose(
        panel.normal.confidence, stats.norm.ppf(stats.beta(rank, 801 - rank).interval(0.9))
    )
    assert_allclose(panel.dots.x, study("continuous").predict())
    heights = [one.y.mean() for one in panel.quartiles]
    assert_allclose(heights, np.quantile(panel.dots.y, [0.25, 0.5, 0.75]), atol=0.05)


@pytest.mark.parametrize("name", ["continuous", "floor", "count", "ordinal"])
def test_partial_residuals_keep_each_rows_rank(name):
    shown = scene(study(name))
    outcome, y, (eta,) = shown.responses[0].outcome, shown.rows.y[:, 0], shown.own_eta
    rng = np.random.default_rng(0)
    assert_allclose(ranks.moved(outcome, eta, y, eta, rng), y, atol=1e-9)
    to = np.repeat(np.median(eta, axis=1, keepdims=True), len(y), axis=1)
    levels = np.array([0.1, 0.5, 0.9])
    found = np.quantile(ranks.moved(outcome, eta, y, to, rng), levels)
    assert_allclose(found, outcome.quantiles(to, levels)[:, 0], atol=0.1)


def test_the_fitted_survival_curves_are_the_mean_predictions_in_each_quarter():
    fit = study("survival")
    panel = curves.survival(scene(fit))[0]
    lowest = fit.reduce()["Dir1"].rank() <= 200
    curve = panel.fitted[0]
    assert_allclose(curve.y, fit.predict_survival(None, curve.x)[lowest].mean())
    assert panel.labels[0] == "lowest (n = 200)"
    steps, lost = panel.observed[0], panel.censored[0]
    assert_allclose(lost.y, [steps.y[steps.x <= time][-1] for time in lost.x])


def test_shares_of_a_class_are_moved_to_the_covariates_mean_like_their_curve():
    data = regression(0, 240, 2, lambda x, e: x[:, 0] + x[:, 1] > 2 * e)
    fit = sdr("y ~ x0", data, d=1, covariates="x1")
    ((panel,), _) = curves.sections(scene(fit))
    held = fit.predict_proba(data.assign(x1=data.x1.mean()))[True]
    moved = data.y + held - fit.predict_proba()[True]
    wanted = moved.groupby(pd.qcut(data.x0, 12), observed=True).mean()
    assert_allclose(panel.shares[0].y, wanted.clip(0, 1))


def test_a_long_normal_plot_keeps_both_ends_and_each_points_rank():
    fit = sdr("y ~ .", regression(0, 3_000, 1, linear), d=1)
    (panel,), _ = curves.residuals(scene(fit))
    places = np.rint(stats.norm.cdf(panel.normal.x) * 3_000 - 0.5).astype(int)
    assert (places[0], places[-1]) == (0, 2_999)
    assert_allclose(panel.normal.y, np.sort(panel.dots.y)[places])

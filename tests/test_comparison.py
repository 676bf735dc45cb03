import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from support import DATA, curved, linear, noise, regression

from pysdr import SDRError, compare, sdr, subspace_distance


def test_the_better_method_has_the_least_error():
    data = regression(0, 300, 4, curved)
    found = compare({"line": sdr("y ~ .", data, "ols"), "plane": sdr("y ~ .", data, "mave", d=2)})
    assert found.best == "plane"
    assert found.table.loc["plane", "r2"] == pytest.approx(1 - 0.09 / data.y.var(), abs=0.01)
    assert found.directions.columns.tolist() == [
        ("line", "Dir1"),
        ("plane", "Dir1"),
        ("plane", "Dir2"),
    ]


@pytest.mark.parametrize("weights", [None, np.full(80, 5)])
def test_directions_are_refitted_so_that_noise_predicts_nothing(weights):
    fit = sdr("y ~ .", regression(0, 80, 30, noise), "ols", weights=weights)
    assert fit.link().rsquared > 0.25
    assert compare([fit]).table["r2"].item() < 0


def test_the_distance_is_the_angle_between_reduced_predictors():
    fits = [sdr(formula, DATA["mussels"], "ols") for formula in ("M ~ L + S", "M ~ log(W)")]
    r = fits[0].reduce()["Dir1"].corr(fits[1].reduce()["Dir1"])
    assert compare(fits).distances.loc["ols (1)", "ols (2)"] == pytest.approx(
        np.degrees(np.arccos(r))
    )


def dask_and_pandas(data):
    for frame in (dd.from_pandas(data, npartitions=3), data):
        yield [sdr(formula, frame, "sir", d=1) for formula in ("y ~ x0 + x1", "y ~ x1 + x2")]


def test_a_small_dask_frame_compares_as_it_does_in_memory():
    lazy, eager = (
        compare(fits, folds=3) for fits in dask_and_pandas(regression(0, 300, 3, curved))
    )
    assert_allclose(lazy.table, eager.table, rtol=1e-4)
    assert_allclose(lazy.distances, eager.distances, atol=1e-5)
    assert "sample" not in str(lazy)


def test_a_long_dask_frame_is_compared_on_samples_and_says_so(monkeypatch):
    monkeypatch.setattr("pysdr.sample.partitions._RESIDENT_VALUES", 10_000)
    monkeypatch.setattr("pysdr.comparison.VALIDATED_ROWS", 1_000)
    lazy_fits, eager_fits = dask_and_pandas(regression(0, 3_000, 3, curved))
    lazy = compare(lazy_fits, folds=3)
    eager = compare(eager_fits, folds=3)
    assert (abs(lazy.table["error"] - eager.table["error"]) < 3 * lazy.table["se"]).all()
    # On 1,000 rows an angle has a standard error of under 2 degrees.
    assert_allclose(lazy.distances, eager.distances, atol=6)
    assert "Each fit takes them" in " ".join(str(lazy).split())
    with pytest.raises(SDRError, match="other partitions"):
        compare([lazy_fits[0], eager_fits[1]])


def test_fits_of_other_responses_are_refused():
    with pytest.raises(SDRError, match="another response"):
        compare([sdr(f"{y} ~ L", DATA["mussels"], d=1) for y in ("M", "log(M)")])


@pytest.mark.parametrize(
    ("measure", "expected"),
    [("projection", 0.5), ("angle", 30), ("hotelling", 0.75**0.5), ("benasseni", 0.75)],
)
def test_planes_30_degrees_apart(measure, expected):
    tilted = [[1, 0], [0, 3**0.5], [0, 1]]
    assert subspace_distance([[1, 1], [0, 2], [0, 0]], tilted, measure) == pytest.approx(expected)


def test_directions_are_matched_by_name():
    fits = [sdr(formula, DATA["mussels"], d=1) for formula in ("M ~ L + S", "M ~ S + L")]
    assert subspace_distance(*fits) < 1e-10


@pytest.mark.parametrize("bad", [[1, 0, 0], [[1, 2], [1, 2]], [np.nan, 1], "a", []])
def test_bad_bases_are_refused(bad):
    with pytest.raises(SDRError):
        subspace_distance([1, 0], bad)


def test_discrete_data_are_not_mistaken_for_copies():
    cells = pd.DataFrame({"a": [0, 0, 1, 1] * 2, "b": [0] * 4 + [1] * 4, "y": [False, True] * 4})
    fit = sdr("y ~ a + b", cells, "mave", weights=[90, 10, 20, 80, 80, 20, 10, 90])
    assert fit.d > 0
    assert compare([fit]).table["accuracy"].item() == pytest.approx(0.85, abs=0.01)


@pytest.mark.parametrize("method", ["renyi", "mave", "ire", "dr"])
def test_resamples_that_lose_the_only_event_do_not_crash(method):
    fit = sdr("y ~ .", regression(0, 30, 2, noise).assign(y=np.arange(30) == 3), method, d=1)
    assert compare([fit, fit.drop1(1e-30).fit]).table["error"].notna().all()
    assert "drawn again" in str(fit.bootstrap(n_resamples=10))
    assert np.isnan(fit.influence(exact=True).sif[3])


@pytest.mark.filterwarnings("ignore:.*beyond the fitted range")
@pytest.mark.parametrize(
    "design", [{}, {"cluster": "site"}, {"sampling_weights": "w"}], ids=["rows", "sites", "survey"]
)
def test_the_scores_are_those_of_predictions_from_the_other_folds(design):
    data = regression(0, 121, 2, linear).assign(
        site=np.arange(121) % 30, w=lambda d: np.exp(d.x1 / 2)
    )
    fit = sdr("y ~ x0 + x1", data, "ols", **design)
    rows = fit._fit.model.source.rows
    fold = pd.Series(rows.folds(3, 0), rows.y[:, 0])[data.y].to_numpy()
    w = data.w if "sampling_weights" in design else 1 + 0 * data.w
    found = compare([fit], folds=3)
    own, line = np.empty((2, 121))
    for test in np.equal.outer(range(3), fold):
        own[test] = sdr(fit.formula, data[~test], "ols", **design).predict(data[test])
        line[test] = smf.wls(fit.formula, data[~test], weights=w[~test]).fit().predict(data[test])
    # The folds share one set of nodes for the transformation, where each refit has its own.
    for table, predicted, rtol in ((found.table, own, 0.01), (found.baseline, line, 1e-3)):
        losses = (data.y - predicted) ** 2 / np.cov(data.y, aweights=w, ddof=0)
        units = {"groups": data.site if "cluster" in design else data.index}
        mean = sm.WLS(losses, np.ones(121), w).fit("pinv", "cluster", units | {"use_correction": 0})
        median = np.quantile(abs(data.y - predicted), 0.5, weights=w, method="inverted_cdf")
        expected = [mean.params.item(), mean.bse.item(), 1 - mean.params.item(), median]
        assert_allclose(table[["error", "se", "r2", "median_error"]].iloc[0], expected, rtol=rtol)

"""Data that would wreck a plain likelihood fit: remote rows, ties, rare levels and heavy tails."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from smooth.literal import fitted, slopes
from support import regression

from pysdr import SDRWarning, sdr
from pysdr.smooth.envelope import Envelope
from pysdr.smooth.evaluation import Surface
from pysdr.smooth.structure import Dictionary, evaluated

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the fitted range")


def rows_of(data):
    return sdr("y ~ .", data, d=1)._fit.index_fit.state.at.rows


def test_the_spline_sees_the_logarithm_of_a_far_index_and_its_slopes_follow():
    model = replace(fitted("y", "rows", 2).model, reach=2.0)
    points = np.array([[0.5, 3, -40], [1, -4, 30]])

    def surface(inputs):
        return Surface(model, inputs, np.zeros((1, 3)), None)

    lengths = np.array([np.hypot(0.5, 1), 2 * (1 + np.log(5 / 2)), 2 * (1 + np.log(50 / 2))])
    compressed = points / np.linalg.norm(points, axis=0) * lengths
    distances = np.linalg.norm(model.knots[..., None] - compressed, axis=1)
    assert_allclose(surface(points).kernel, distances**3, atol=1e-9)
    expected = slopes(lambda e: surface(points + e[:, None]).eta, 2)
    assert_allclose(surface(points).slopes, expected.swapaxes(0, 1), atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"sampling_weights": "w"}])
@pytest.mark.parametrize(("code", "count"), [(999, 2), (-99_999, 25)])
def test_a_code_for_missing_values_is_named_and_does_no_harm(code, count, options):
    data = regression(0, 300, 3, lambda x, e: np.cos(x[:, 0] + x[:, 1]) + 0.3 * e)
    data["w"] = 1 + data.index % 2
    data.loc[: count - 1, "x0"] = code
    with pytest.warns(SDRWarning, match=f"x0.*{code}"):
        found = sdr("y ~ x0 + x1 + x2", data, d=1, **options)
    expected = sdr("y ~ x0 + x1 + x2", data[count:], d=1, **options)
    assert (np.abs(found.params - expected.params) < expected.bse).all()
    assert (found.pvalues < 0.05).tolist() == [True, True, False]
    assert (found.predict()[count:] - expected.predict()).std() < 0.05
    assert found.nobs > expected.nobs


@pytest.mark.filterwarnings("error")
def test_a_long_tail_is_not_named_as_a_code():
    data = regression(0, 300, 3, lambda x, e: x[:, 0] + e)
    assert sdr("y ~ .", data.assign(x1=np.exp(2 * data.x1))).d == 1


def test_large_real_values_keep_their_effect():
    data = regression(1, 600, 2, lambda x, e: x[:, 0] + e)
    rng = np.random.default_rng(0)
    kinds = rng.choice(3, 600, p=[0.6, 0.35, 0.05])
    data["spend"] = np.choose(kinds, [0, rng.uniform(5, 50, 600), rng.uniform(2e3, 5e3, 600)])
    data["y"] += data.spend / 1_000
    with pytest.warns(SDRWarning, match="spend"):
        fit = sdr("y ~ .", data)
    assert fit.coordinate_test().table["pvalue"]["spend"] < 1e-6
    assert fit.resid[kinds == 2].std() < 1.3


def test_the_scale_does_not_collapse_on_a_corner_of_tied_responses():
    data = regression(0, 400, 3, lambda x, e: np.where(x[:, 0] < -1, 0, 1 + x[:, 0] + 0.5 * e))
    state = sdr("y ~ .", data, d=1, family="continuous")._fit.index_fit.state
    scale = state.model.families[0].location_and_scale(state.at.eta)[1]
    assert state.converged
    assert 0.005 < scale.min() / np.median(scale) < 0.1


def test_the_envelope_is_a_quarter_of_the_range_and_twice_the_trend():
    ends = np.array([-1.0, 1.0]).reshape(2, 1, 1)
    envelope = Envelope(np.array([[1.0]]), ends, 4 * ends)
    values = np.array([[5.9, 7, -7, 11, -7, -13]])
    inputs = np.array([[0, 0, 0, 3, 3, -4]])
    assert_allclose(envelope.excess(values, inputs), [[0, 1, -1, 1, -1, -1]])


def test_far_out_a_line_goes_on_and_a_slope_against_the_trend_does_not():
    far = pd.DataFrame({"x0": [-30, 30], "x1": 0, "z": [0, 100]})
    data = regression(0, 300, 3, lambda x, e: x[:, 0] + x[:, 2] + 0.05 * e)
    data = data.rename(columns={"x2": "z"})
    line = sdr("y ~ x0 + x1", data, d=1, covariates="z")
    assert_allclose(line.predict(far), [-30, 130], rtol=0.02)
    data["y"] = np.sin(2 * data.x0.clip(-1.6, 1.6)) + data.y - data.x0 - data.z
    wave = sdr("y ~ x0 + x1", data[data.x0.abs() < 1.6], d=1)
    assert_allclose(np.sign(far.x0) * wave.predict(far), -1.5, atol=0.15)


@pytest.mark.parametrize("df", [3, 1e9])
def test_a_terms_square_is_freed_of_a_tail_that_all_the_columns_share(df):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1_000, 30)) / np.sqrt(rng.chisquare(df, (1_000, 1)) / df)
    rows = rows_of(pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + rng.standard_normal(1_000)))
    residual = Dictionary(rows, np.eye(30)).residual(np.eye(30)[:, 20:], np.arange(0))
    ((left, square),) = evaluated([residual], rows.z)
    others = np.mean(rows.z[:20] ** 2, axis=0)
    size = (others - 1) / (others + 1)
    length = np.sum(left**2, axis=0)
    slope = np.polyfit(size, length, 1, w=np.sqrt(rows.weights))[0] if df == 3 else 0
    assert_allclose(square[0], length - slope * size, atol=1e-8)


def mistyped(seed):
    """x1 is nearly x0, but for four rows. So only those seem to tell the two apart."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((1_500, 3))
    x[:, 1] = x[:, 0] + 0.02 * x[:, 1]
    x[:4, 1] += rng.choice([-1, 1], 4) * rng.uniform(3, 6, 4)
    y = np.cos(2 * (x[:, 0] + x[:, 2])) + 0.3 * rng.standard_normal(len(x))
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def test_a_typing_error_has_bounded_leverage_and_a_rare_level_its_full_weight():
    data = mistyped(0).assign(level=np.arange(1_500) > 1_497)
    fit = sdr("y ~ .", data, d=1)
    rows = fit._fit.index_fit.state.at.rows
    x = data[["x0", "x1", "x2"]] - data[["x0", "x1", "x2"]].mean()
    distances = np.vecdot(x.values @ np.linalg.inv(x.cov(ddof=0)), x.values)
    assert_allclose(rows.weights, np.minimum(12 * 3 / distances, 1))
    assert (rows.weights < 1).sum() == 4

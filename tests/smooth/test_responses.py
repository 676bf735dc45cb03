"""One likelihood for numbers of every kind: ties, bounds, units, exposures and survival."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit
from support import linear, noise, regression

from pysdr import sdr
from pysdr.sample.sample import Sample
from pysdr.smooth.response import read_families

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the fitted range")
RNG = np.random.default_rng(0)
NORMAL = RNG.standard_normal(500)
FAR = pd.DataFrame({"x0": [-30.0, -3, 0, 3, 30], "x1": 0.0})


def family_of(y, name=None):
    return read_families(Sample.of(np.zeros((len(y), 1)), 1.0 * y), [name])[0]


@pytest.mark.parametrize(
    ("y", "bounds"),
    [
        (NORMAL, (-np.inf, np.inf)),
        (np.round(NORMAL, 1), (-np.inf, np.inf)),
        (np.exp(NORMAL), (0, np.inf)),
        (-np.exp(NORMAL), (-np.inf, 0)),
        (expit(NORMAL), (0, 1)),
        (np.maximum(NORMAL, -0.5), (-0.5, np.inf)),
        (NORMAL.clip(-1, 1), (-1, 1)),
        (RNG.negative_binomial(1, 0.1, 500), (0, np.inf)),
        (1 + np.digitize(NORMAL, [-1, 0, 1]), (1, 4)),
    ],
)
def test_numbers_have_one_family_and_the_bounds_that_they_show(y, bounds):
    family = family_of(y)
    assert (family.name, family.cells.bounds) == ("numeric", bounds)


def test_a_tied_value_stands_for_all_that_is_nearest_to_it():
    y = np.r_[[0] * 20, np.arange(1, 40), 7, 60]
    limits = family_of(y).cells.limits(np.array([0.0, 6, 7, 60]))
    assert limits.T.tolist() == [[-np.inf, 0.5], [6, 6], [6.5, 7.5], [60, 60]]


def test_a_response_is_standardised_by_its_median_and_the_others_distance_from_it():
    family = family_of(np.repeat([-7, 1, 2.5, 4.5, 30], [1, 2, 3, 1, 2]), "continuous")
    assert (family.transformation.anchor, family.spread) == (2.5, 2)


def test_merged_classes_keep_the_variance_of_long_tails():
    rng = np.random.default_rng(0)
    y = rng.laplace(size=2_000) * (rng.random(2_000) < 0.5)
    family = family_of(y, "ordinal")
    # Classes of equal size lose 9%.
    assert np.var(y - family.values[family.codes(y)]) < 0.04 * np.var(y)


def test_the_transformation_of_a_lognormal_response_is_the_logarithm():
    data = regression(0, 2_000, 2, lambda x, e: np.exp(x[:, 0] + e / 2))
    (family,) = sdr("y ~ .", data)._fit.index_fit.model.families
    assert np.corrcoef(family.transformation(data.y.values), np.log(data.y))[0, 1] > 0.997


@pytest.mark.parametrize(("link", "bounds"), [(np.exp, (0, np.inf)), (expit, (0, 1))])
def test_predictions_keep_to_the_bounds_however_far_out(link, bounds):
    fit = sdr("y ~ .", regression(0, 300, 2, lambda x, e: link(x[:, 0] + e)))
    found = np.c_[
        fit.predict(FAR), fit.predict_interval(FAR), fit.predict_interval(FAR, kind="mean")
    ]
    assert bounds[0] <= found.min() < found.max() <= bounds[1]


@pytest.mark.parametrize("unit", [1.0001, 1e-6])
def test_the_unit_of_whole_numbers_changes_nothing(unit):
    data = regression(0, 300, 2, lambda x, e: np.round(np.maximum(8 + 5 * x[:, 0] + e, 0)))
    whole, other = sdr("y ~ .", data), sdr("y ~ .", data.assign(y=data.y * unit))
    assert_allclose(other.predict_interval() / unit, whole.predict_interval(), atol=1e-4)
    assert_allclose(other.tidy(), whole.tidy(), atol=1e-5)


def test_one_value_that_is_not_whole_changes_little():
    data = regression(0, 400, 3, noise)
    data["y"] = 1.0 * np.random.default_rng(1).poisson(np.exp(1 + data.x0 / 2))
    whole, other = sdr("y ~ .", data), sdr("y ~ .", data.assign(y=data.y + (data.index == 0) / 2))
    assert (np.abs(other.params - whole.params) < 0.3 * whole.bse).all()


def test_narrow_counts_get_intervals_of_their_own_width():
    data = regression(0, 600, 2, noise)
    trials = np.ceil(np.exp(1.3 + 0.6 * data.x0)).astype(int)
    data["y"] = np.random.default_rng(1).binomial(trials, 0.85)
    bounds = sdr("y ~ .", data).predict_interval(data, 0.8)
    low, high = stats.binom.interval(0.8, trials, 0.85)
    # A Poisson's are 2.8 times as wide.
    assert (bounds.upper - bounds.lower).mean() < 1.6 * (high - low).mean()


def test_rounding_with_little_noise_is_no_second_index():
    fit = sdr(
        "y ~ .", regression(0, 2_000, 4, lambda x, e: np.round(2 * x[:, 0] + x[:, 1] + e / 5))
    )
    assert fit.d == 1
    assert_allclose(fit.directions["Dir1"], np.array([2, 1, 0, 0]) / 5**0.5, atol=0.01)


def test_the_size_of_a_negative_binomial_is_the_likeliest():
    data = regression(0, 2_000, 2, noise)
    data["y"] = np.random.default_rng(1).negative_binomial(1.3, 1.3 / (1.3 + np.exp(1 + data.x0)))
    fit = sdr("y ~ .", data, family="count")

    def loss(size):
        return -stats.nbinom.logpmf(data.y, size, size / (size + fit.fittedvalues)).sum()

    assert fit.llf == pytest.approx(-optimize.minimize_scalar(loss, bounds=(0.1, 9)).fun, abs=0.05)


def test_a_log_exposure_multiplies_the_mean_of_an_amount():
    rng = np.random.default_rng(1)
    data = regression(0, 1_500, 2, noise).assign(years=rng.uniform(0.05, 1, 1_500))
    data["y"] = rng.gamma(2 * rng.poisson(data.years * np.exp(0.3 + 0.5 * data.x0)), 500)
    fit = sdr("y ~ x0 + x1 + offset(log(years))", data)
    short, full = fit.predict({"x0": [0, 0], "x1": [0, 0], "years": [0.1, 1]})
    assert full == pytest.approx(10 * short)
    assert full == pytest.approx(1_000 * np.exp(0.3), rel=0.15)


def test_events_at_time_zero_lower_the_survival_curve():
    rng = np.random.default_rng(1)
    data = regression(0, 600, 2, noise)
    time, end = np.floor(rng.exponential(4 * np.exp(0.7 * data.x0))), rng.integers(1, 15, 600)
    data = data.assign(y=np.minimum(time, end), event=time <= end)
    curve = sdr("Surv(y, event) ~ .", data).predict_survival(data, [0, 0.5]).mean()
    assert_allclose(curve, (time > 0).mean(), atol=0.03)


def test_survival_curves_follow_a_plateau():
    rng = np.random.default_rng(1)
    data = regression(0, 1_500, 2, linear)
    time = np.where(rng.random(1_500) < expit(data.x0 - 0.8), rng.weibull(1.5, 1_500), np.inf)
    end = rng.uniform(4, 10, 1_500)
    data = data.assign(y=np.minimum(time, end), event=time <= end)
    risky = data[data.x0 > 1]
    curve = sdr("Surv(y, event) ~ .", data).predict_survival(risky, [3, 8]).mean()
    assert_allclose(curve, expit(0.8 - risky.x0).mean(), atol=0.06)


def test_a_median_beyond_the_follow_up_has_no_upper_bound():
    """The median is 42 at the centre, and 1.3 where x0 is 2."""
    rng = np.random.default_rng(1)
    data = regression(0, 800, 2, noise)
    time, end = rng.exponential(60 * np.exp(-1.75 * data.x0)), rng.uniform(3, 8, 800)
    fit = sdr("Surv(y, event) ~ .", data.assign(y=np.minimum(time, end), event=time <= end))
    centre, risky = fit.predict_interval({"x0": [0, 2], "x1": [0, 0]}, kind="mean").to_numpy()
    assert centre.tolist() == pytest.approx([7.9, np.inf])
    assert 0.5 < risky[0] < 1.3 < risky[1] < 3

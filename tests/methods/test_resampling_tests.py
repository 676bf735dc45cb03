"""The permutation test of residuals, the bootstrap test of dimension and the Hotelling measure."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ks_2samp
from support import assert_level, curved, linear, regression, square, standardise

from pysdr import SDRError, sdr, subspace_distance
from pysdr.methods import METHODS
from pysdr.methods.inverse.kernel import KernelMethod
from pysdr.methods.inverse.phd import PHDY
from pysdr.methods.inverse.sliced import SIR
from pysdr.numerics.robust import robust_spread
from pysdr.sample.sample import Sample


def product(x, e):
    return x[:, 0] * x[:, 1] + 0.5 * e


def correlated(seed, n, response):
    data = regression(seed, n, 4, response)
    return data.assign(x2=data.x2 + data.x0, x3=data.x3 - data.x1 / 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options", "response"),
    [
        *((method, {}, product) for method in ("phd", "phdq")),
        ("cluster-lad", {"k": 4}, product),
        ("lad", {"quantile": [0.1, 0.9]}, lambda x, e: x[:, 0] + np.exp(x[:, 1] / 2) * e),
    ],
)
def test_the_permutation_test_has_power_and_holds_its_level(method, options, response):
    fits = [sdr("y ~ .", correlated(s, 200, response), method, d=1, **options) for s in range(100)]
    tests = [fit.coordinate_test(test="permutation", n_resamples=39) for fit in fits]
    pvalues = np.array([test.table.pvalue for test in tests])
    assert (np.mean(pvalues[:, :2] <= 0.05, axis=0) > 0.85).all()
    assert_level(pvalues[:, 2:])


def test_the_cluster_statistic_is_that_of_section_4_2():
    data = regression(0, 300, 2, product)
    data["x0"] += np.where(np.arange(300) < 100, 50, 0)
    fit = sdr("y ~ .", data, "cluster-ols", k=2)
    spread, expected = robust_spread(data.y - data.y.median()), 0
    for own in (data[:100], data[100:]):
        slope = np.linalg.lstsq(np.c_[np.ones(len(own)), own.x0, own.x1], own.y)[0][2]
        expected += len(own) * (slope * data.x1.std(ddof=0) / spread) ** 2
    assert_allclose(fit.coordinate_test("x1", test="permutation").table.statistic, expected)


def test_a_kernel_alone_gives_the_test_that_phd_has_by_a_shortcut(monkeypatch):
    @dataclass(frozen=True)
    class Plain(PHDY):
        term_statistic = KernelMethod.term_statistic

    data = correlated(0, 100, product).assign(g=list("abcd") * 25)
    fast = sdr("y ~ .", data, "phdy", d=1).coordinate_test(test="permutation", n_resamples=99)
    monkeypatch.setitem(METHODS, "phdy", Plain)
    slow = sdr("y ~ .", data, "phdy", d=1).coordinate_test(test="permutation", n_resamples=99)
    assert_allclose(fast.table, slow.table)


def test_a_p_value_does_not_depend_on_which_other_terms_are_tested():
    fit = sdr("y ~ .", correlated(0, 100, product), "phd", d=1)
    alone, among = (fit.coordinate_test(terms, test="permutation").table for terms in ("x3", None))
    assert alone.pvalue["x3"] == among.pvalue["x3"]


def test_the_bootstrap_draws_as_the_paper_does():
    """The transcription resamples all the rows and slices again, as ICtest describes."""
    rng = np.random.default_rng(0)
    data = regression(0, 200, 4, linear)
    x, y = data.to_numpy()[:, :4], data.y.to_numpy()

    def sir(x, y):
        z = standardise(x)[0]
        means = z[np.argsort(y)].reshape(5, 40, 4).mean(axis=1)
        values, vectors = np.linalg.eigh(means.T @ means / 5)
        return 200 * values[:3].sum(), z @ vectors

    statistic, s = sir(x, y)
    literal = []
    for signal, noise in rng.integers(200, size=(1_000, 2, 200)):
        literal.append(sir(np.c_[s[noise, :3], s[signal, 3]], y[signal])[0])
    rows = SIR(slices=5).prepare(Sample.of(x, y))
    observed, drawn = SIR().bootstrapped_dimension(rows, 1, 1_000, rng)
    assert_allclose(observed, statistic)
    assert ks_2samp(literal, drawn).pvalue > 0.001


@pytest.mark.slow
@pytest.mark.parametrize(("method", "response"), [("sir", linear), ("dr", square), ("phd", square)])
def test_the_bootstrap_test_has_power_and_holds_its_level(method, response):
    fits = [sdr("y ~ .", regression(seed, 200, 4, response), method, d=1) for seed in range(120)]
    tests = [fit.dimension_test("bootstrap", max_d=2, n_resamples=19) for fit in fits]
    pvalues = np.array([test.table.pvalue for test in tests])
    assert np.mean(pvalues[:, 0] <= 0.05) > 0.9
    assert_level(pvalues[:, 1])


@pytest.mark.parametrize("method", ["sir", "save", "phd", "phdq"])
def test_the_bootstrap_test_survives_a_level_of_one_row(method):
    data = regression(0, 80, 2, square).assign(g=np.arange(80) == 5)
    table = sdr("y ~ .", data, method, d=1).dimension_test("bootstrap", n_resamples=50).table
    assert table.notna().all(axis=None)


def test_the_hotelling_measure_is_that_of_the_resampled_subspaces():
    data = regression(0, 300, 5, curved)
    data.iloc[:, :5] = standardise(data.to_numpy()[:, :5])[0]
    fit = sdr("y ~ .", data, "dr", d=2)
    choice = fit.select_dimension("bootstrap", measure="hotelling", n_resamples=21)
    bases = fit.bootstrap(n_resamples=21)._bases
    expected = [
        1 - subspace_distance(basis, fit.directions.to_numpy(), "hotelling") for basis in bases
    ]
    assert_allclose(choice.table["median"][2], np.median(expected))
    assert choice.d == 2
    assert "Hotelling" in str(choice)
    with pytest.raises(SDRError, match="rule='bootstrap'"):
        fit.select_dimension("ladle", measure="hotelling")

"""A subsample never loses what is rare."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_level, linear, regression

from pysdr import sdr, subspace_distance
from pysdr.sample import partitions
from pysdr.sample.sample import Sample

N = 40_000


@pytest.fixture(scope="module")
def data():
    """7 events, 3 rows in the reference level and 4 in another, and one extreme row."""
    data = regression(0, N, 2, linear)
    level = np.where(data.index % 2, "b", "c")
    level[:3] = "a"
    level[3:7] = "d"
    data.loc[7, "x1"] = 80
    return data.assign(g=level, event=data.y.rank() > N - 7)


def source_of(data, formula="event ~ x0 + x1 + g", **options):
    return sdr(formula, data, "sir", d=1, **options)._fit.model.source


@pytest.mark.parametrize("lazy", [False, True])
def test_rare_rows_are_kept_and_weights_undo_the_oversampling(data, lazy, monkeypatch):
    monkeypatch.setattr(partitions, "_RESIDENT_VALUES", 30_000)
    drawn = source_of(dd.from_pandas(data, npartitions=3) if lazy else data).subsample(500)
    assert len(drawn) <= 500
    assert drawn.y.sum() == 7
    assert (~drawn.x[:, 2:].any(axis=1)).sum() == 3
    assert drawn.x[:, 4].sum() == 4
    assert drawn.x[:, 1].max() == 80
    # Partitions are drawn at random, which leaves a standard error of 2% in the total weight.
    assert np.average(drawn.y[:, 0], weights=drawn.weights) == pytest.approx(7 / N, rel=0.07)


def test_a_subsample_ignores_row_order_units_and_how_copies_are_stored(data):
    counts = 1 + data.index % 2
    expected = source_of(data, weights=counts.to_numpy()).subsample(500)
    repeated = data.loc[data.index.repeat(counts)].sample(frac=1, random_state=0)
    found = source_of(repeated.assign(x0=1e4 * repeated.x0)).subsample(500)
    assert_allclose(found.x[:, 1:], expected.x[:, 1:])
    assert_allclose(found.weights, expected.weights)


@pytest.mark.parametrize(("most", "size"), [(299, 299), (300, 300), (301, 300)])
def test_with_nothing_rare_a_subsample_is_even_and_unweighted(most, size):
    drawn = source_of(regression(0, 300, 2, linear), "y ~ .").subsample(most)
    assert (len(drawn), drawn.weights) == (size, None)


def test_a_case_control_sample_makes_no_rare_level_look_protective(data):
    drawn = source_of(data).case_control(500)
    assert (drawn.y.sum(), drawn.weights) == (7, None)
    assert drawn.x[:, 4].sum() < 2


def test_a_few_events_in_long_data_can_be_summarised(data):
    fit = sdr("event ~ x0 + x1", data.drop(7), "dr")
    assert fit.d >= 1
    assert str(fit.summary())
    assert fit.coordinate_test().table.pvalue.min() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("kind", [bool, float])
def test_mave_finds_the_direction_of_rare_events(kind):
    data = regression(0, 30_000, 4, lambda x, e: x[:, 0] + x[:, 1] + e / 2)
    fit = sdr("y ~ .", data.assign(y=(data.y.rank() > 29_940).astype(kind)), "mave")
    assert fit.d == 1
    assert subspace_distance(fit, [1, 1, 0, 0], "angle") < 20


def test_a_rare_group_can_be_predicted():
    data = regression(0, 300, 2, linear).assign(g=["rare"] * 2 + ["a", "b"] * 149)
    weights = np.where(data.g == "rare", 1, 3_000)
    fit = sdr("y ~ x0 + x1", data, "sir", d=1, group="g", weights=weights)
    assert np.corrcoef(fit.predict(data), data.y)[0, 1] > 0.85


@pytest.mark.parametrize("method", ["dr"])
def test_tied_rows_are_not_all_drawn_or_all_lost(method):
    pvalues = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.integers(0, 2, (12_000, 2))).add_prefix("x")
        fit = sdr("y ~ .", data.assign(y=rng.standard_normal(12_000)), method, d=1)
        pvalues.append(fit.dimension_test("asymptotic", max_d=1).table.pvalue.iloc[0])
    assert_level(pvalues)
    assert 0.4 < np.mean(pvalues) < 0.6


def test_what_is_sent_to_each_partition_does_not_grow_with_the_rows():
    x = np.random.default_rng(0).standard_normal((50_000, 2))
    assert len(pickle.dumps(Sample.of(x, x[:, 0])._cells)) < 2_000

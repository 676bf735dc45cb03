"""What only many rows bring out: rows that a subsample misses, and a spline's own error."""

import numpy as np
import pandas as pd
import pytest
from support import regression

from pysdr import sdr
from pysdr.sample.sample import Sample
from pysdr.smooth import stages
from pysdr.smooth.response import read_families
from pysdr.smooth.terms import Hypothesis, TermTests


def test_the_rows_in_memory_have_the_fourth_moments_of_all_the_rows():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100_000, 3))
    # Twins that differ in a few rows, none of which is extreme in any one column.
    x[:, 2] = x[:, 1] + 0.001 * x[:, 2]
    x[:8, 2] = rng.standard_normal(8)
    source = Sample.of(x, x[:, 0] + rng.standard_normal(len(x)))
    data = stages.Reader.of(source, read_families(source, [None])).stages(source)[-1]

    def moments(rows):
        return [np.sum(rows.z**2, axis=0) ** 2 @ rows.weights, rows.size, rows.copies.sum()]

    assert len(data.resident) < 20_000
    assert moments(data.resident) == pytest.approx(data.total(moments), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_wavy_link_gets_more_knots_and_not_another_direction(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(4_000, 2)), columns=list("ab"))
    waves = np.sin(2 * data.a) * np.sin(2 * data.b)
    data["proxy"] = waves + 0.2 * rng.normal(size=len(data))
    data["y"] = data.a + waves + 0.05 * rng.normal(size=len(data))
    assert sdr("y ~ .", data).d == 2


def test_long_data_need_few_passes(monkeypatch):
    passes = []
    total = stages._total
    monkeypatch.setattr(stages, "_total", lambda *given: passes.append(1) or total(*given))
    data = regression(0, 150_000, 6, lambda x, e: x[:, 0] + np.tanh(x[:, 0]) + x[:, 1] ** 2 + e)
    assert sdr("y ~ .", data, d=2)._fit.index_fit.state.converged
    assert 1 < len(passes) <= 6


def test_a_terms_p_value_does_not_depend_on_the_terms_tested_with_it():
    data = regression(0, 30_000, 4, lambda x, e: x[:, 0] + e)
    together = sdr("y ~ .", data).coordinate_test().table["pvalue"]
    alone = sdr("y ~ .", data).coordinate_test(["x2", "x3"]).table["pvalue"]
    assert together[["x2", "x3"]].values == pytest.approx(alone.values, rel=1e-9)


@pytest.mark.parametrize("df", [3, 1e9])
def test_what_explains_a_term_is_fitted_on_the_longest_stage(df):
    """By a jump in x0, or else by a tail that the columns share."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((6_000, 4)) / np.sqrt(rng.chisquare(df, (6_000, 1)) / df)
    x[:, 3] += (df > 3) * (x[:, 0] > 0.5)
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + rng.standard_normal(len(x)))
    fit = sdr("y ~ .", data)._fit.index_fit
    hypotheses = [Hypothesis(np.array([3]), np.array([3]))]
    found, expected = (TermTests(fit.sandwich, one) for one in (fit.stages, fit.stages[1:]))
    assert found._by_one_step(hypotheses) == pytest.approx(expected._by_one_step(hypotheses))

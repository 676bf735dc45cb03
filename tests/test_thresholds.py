"""Where the number of rows changes the algorithm, the answer is nearly the same on both sides."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from support import regression

from pysdr import compare, sdr
from pysdr.methods import METHODS

N = 600
DATA = regression(0, N, 3, lambda x, e: (x[:, 0] + 1) ** 2 + x[:, 1] + e / 2)


def fit(method, **options):
    return sdr("y ~ .", DATA, method, d=1, **options)


def directions(method, **options):
    return lambda: fit(method, **options).directions


def directions_of_lad():
    """The pilot fit is used only where it has under a third of the rows."""
    return sdr("y ~ .", regression(0, 3_000, 3, lambda x, e: x[:, 0] + e), "lad").directions


def influence(method, **options):
    return lambda: fit(method, **options).influence().esif


def errors_of_ols():
    """A resample has at least 100 rows to each predictor, and under half of them all."""
    return sdr("y ~ x0 + x1", DATA, "ols").bootstrap().table.se


def criteria():
    """Several k are nearly tied here, so the one that is chosen may differ."""
    return fit("cluster-ols").details["criterion"].criterion


def pvalues(method):
    return lambda: fit(method).dimension_test("asymptotic").table.pvalue


def robust_statistics():
    return fit("sir").coordinate_test(test="robust").table.statistic


def partial_sir_pvalues():
    return fit("sir", group=np.arange(N) % 2).dimension_test("asymptotic").table.pvalue


def difference(a, b):
    return np.linalg.norm(np.asarray(a) - np.asarray(b)) / np.linalg.norm(a)


# The module, its threshold, a value that 600 rows are past, the result, and how far it may move:
# by rounding if both algorithms are exact, and otherwise by less than its sampling error.
THRESHOLDS = [
    ("inference.gcm.partialling", "EVEN_LEVERAGE_ROWS", 1, robust_statistics, 0.05),
    ("methods.inverse.dimension_tests", "EXACT_WEIGHTS", 0, partial_sir_pvalues, 0.05),
    ("methods.linear.quantile", "DIRECT_ROWS", 100, directions_of_lad, 1e-9),
    ("methods.linear.kmeans", "START_ROWS", 500, directions("cluster-ols", k=3), 0.05),
    ("methods.linear.cluster", "CRITERION_ROWS", 590, criteria, 0.05),
    ("methods.linear.cluster", "_REPOOLED_ROWS", 10, influence("cluster-ols", k=3), 0.05),
    ("methods.mave.method", "START_ROWS", 300, directions("mave"), 1e-3),
    ("methods.mave.local", "_BLOCK", 300, directions("mave"), 0.01),
    ("methods.mave.iteration", "ANCHORS", 300, directions("opg"), 0.05),
    ("methods.renyi.search", "PART_ROWS", 300, directions("renyi"), 0.05),
    ("methods.renyi.screen", "COVARIANCE_ROWS", 300, directions("renyi"), 0.01),
    ("methods.inverse.deletion", "EXACT_ROWS", 300, influence("dr"), 0.01),
    ("methods.inverse.fourth_moments", "PAIRED_ROWS", 300, pvalues("dr"), 0.05),
    ("methods.inverse.phd", "PAIRED_ROWS", 300, pvalues("phd"), 0.05),
    ("inference.influence", "CHECKED_ROWS", 300, influence("mave"), 0.5),
    (
        "inference.gcm.nuisance",
        "_DOUBLE_VALUES",
        100,
        robust_statistics,
        0.01,  # Single precision, at p-values near 1e-44.
    ),
    ("inference.bootstrap", "LEAST_UNITS", 100, errors_of_ols, 0.25),
    ("smooth.stages", "PILOT_ROWS", 200, lambda: fit("index").predict(), 0.02),
    ("model.scoring", "VALIDATED_ROWS", 500, lambda: compare([fit("ols")], folds=3).table.r2, 0.1),
    ("sample.sample", "_FEW_PREDICTORS", 2, lambda: fit("sir").standardised_directions, 1e-9),
]


@pytest.mark.parametrize(
    ("module", "name", "past", "result", "tolerance"),
    THRESHOLDS,
    ids=[f"{module}.{name}" for module, name, *_ in THRESHOLDS],
)
def test_both_sides_agree(module, name, past, result, tolerance, monkeypatch):
    module = import_module(f"pysdr.{module}")
    monkeypatch.setattr(module, name, 10 * N)
    within = result()
    monkeypatch.setattr(module, name, past)
    assert difference(within, result()) < tolerance


@pytest.mark.parametrize("method", ["phd", "ire", "cluster-ols", "mave"])
def test_influence_is_refitted_up_to_a_methods_limit_and_updated_past_it(method, monkeypatch):
    info = METHODS[method].info
    found = sdr("y ~ .", DATA[:120], method, d=1)
    exact = found.influence(exact=True).esif
    monkeypatch.setattr(METHODS[method], "info", replace(info, refitted_rows=120))
    assert difference(exact, found.influence().esif) == 0
    monkeypatch.setattr(METHODS[method], "info", replace(info, refitted_rows=119))
    assert 0 < difference(exact, found.influence().esif) < 0.5


@pytest.mark.parametrize("rule_rows", [N - 1, N])
def test_a_rule_finds_d_on_all_the_rows_or_on_a_subsample(rule_rows, monkeypatch):
    monkeypatch.setattr(METHODS["mave"], "info", replace(METHODS["mave"].info, rule_rows=rule_rows))
    assert fit("mave").select_dimension("cv").d == 2

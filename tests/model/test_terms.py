"""Which terms are tested together, and which may come or go."""

import numpy as np
import pandas as pd
import pytest
from support import linear, regression

from pysdr import SDRError, anova, sdr
from pysdr.model import steps, terms
from pysdr.model.term_tests import CoordinateTest

DATA = regression(0, 80, 4, linear).assign(g=np.tile(list("uv"), 40))


def model(right):
    return sdr(f"y ~ {right}", DATA, "ols")._fit.model


@pytest.mark.parametrize(
    ("right", "together", "droppable"),
    [
        ("I(x0^2) + x0 + x1", [[0], [0, 1], [2]], [True, False, True]),
        ("x0 + I(x0^2) + I(x0^3)", [[0, 1, 2], [1, 2], [2]], [False, False, True]),
        ("x0 + x1 + x0:x1", [[0, 2], [1, 2], [2]], [False, False, True]),
        ("x0 + I(x0^2) + x0:x1", [[0, 1, 2], [1], [2]], [False, False, True]),
        ("I(x0^2):x1 + x0:x1", [[0], [0, 1]], [True, False]),
    ],
)
def test_a_term_is_tested_beyond_its_simpler_forms_and_goes_before_them(right, together, droppable):
    found = model(right).design.formula.terms
    assert terms.extending(found) == together
    assert terms.droppable(found) == droppable


@pytest.mark.parametrize(("right", "expected"), [("x0", False), ("x1", False), ("x0 + x1", True)])
def test_an_interaction_needs_both_its_margins(right, expected):
    (term,) = model("x0:x1").design.formula.terms
    assert steps.has_margins(term, model(right).design.formula.terms) == expected


def test_a_triple_interaction_needs_its_pairs_and_nothing_else():
    (term,) = model("x0:x1:x2").design.formula.terms
    assert steps.has_margins(term, model("x0:x1 + x0:x2 + x1:x2").design.formula.terms)
    assert not steps.has_margins(term, model("x0:x1 + x0:x2").design.formula.terms)


@pytest.mark.parametrize(
    ("direction", "right", "pvalue", "kept"),
    [("forward", "x0", 0.001, ["x0", "x3"]), ("backward", "x0 + x1 + x2", 0.9, ["x1", "x2"])],
)
def test_of_equal_p_values_the_statistic_decides_a_step(
    direction, right, pvalue, kept, monkeypatch
):
    def table(self, model, sets, labels):
        statistics = [float(label[1]) for label in labels]
        return pd.DataFrame({"statistic": statistics, "pvalue": pvalue}, pd.Index(labels))

    monkeypatch.setattr(CoordinateTest, "table", table)
    fit = sdr(f"y ~ {right}", DATA, "dr", d=1)
    path = fit.step("x1 + x2 + x3", direction=direction, steps=1)
    assert path.fit.terms == kept
    assert path.fit.d == 1


def test_add1_takes_a_name_as_it_is_and_refuses_a_blank():
    fit = sdr("y ~ x0", DATA.rename(columns={"x1": "a b"}), "ols")
    assert len(fit.add1(["a b"], test="robust").table) == 1
    with pytest.raises(SDRError, match="must be text"):
        fit.add1(["x2", " "])


def test_a_test_given_d_must_leave_room_for_it_beside_every_hypothesis():
    fit = sdr("y ~ x0 + x1 + x0:x1", DATA, "sir", d=1)
    assert len(fit.coordinate_test(test="asymptotic", d=1).table) == 3
    with pytest.raises(SDRError, match="cannot lie"):
        fit.coordinate_test(test="asymptotic", d=2)


def test_a_test_says_how_many_permutations_or_rows_it_took():
    fit = sdr("y ~ x0 + x1", DATA, "sir", d=1)
    assert fit.coordinate_test(test="permutation").test == "permutation (sir, 2,000 permutations)"
    assert fit.coordinate_test(test="robust").test == "robust (generalised covariance)"


@pytest.mark.parametrize(("pvalues", "joined"), [([0.1, 0.3], 0.2), ([0.9, 0.7], 1)])
def test_anova_joins_two_tests_by_bonferronis_bound(pvalues, joined, monkeypatch):
    monkeypatch.setattr(CoordinateTest, "table", lambda *_: pd.DataFrame({"pvalue": pvalues[:1]}))
    monkeypatch.setattr("pysdr.model.loadings.joint_pvalue", lambda *_: pvalues[1])
    fits = sdr("y ~ x0", DATA, d=1), sdr("y ~ x0 + x1", DATA, d=1, covariates="g")
    assert anova(*fits).table["pvalue"].tolist() == pytest.approx([*pvalues, joined])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x0 + x1 + offset(x3)", {}, "offset"),
        ("y ~ x0 + x1 + offset(x2)", {"family": "censored"}, "family"),
        ("I(-y) ~ x0 + x1 + offset(x2)", {}, "different responses"),
    ],
)
def test_anova_refuses_fits_that_differ_in_more_than_terms(formula, options, message):
    with pytest.raises(SDRError, match=message):
        anova(sdr("y ~ x0 + offset(x2)", DATA, d=0), sdr(formula, DATA, d=0, **options))

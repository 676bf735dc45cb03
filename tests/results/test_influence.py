import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from support import DATA, curved, regression, standardise

from pysdr import datasets, sdr, subspace_distance
from pysdr.inference.bootstrap import nearest
from pysdr.inference.influence import deleted_bases
from pysdr.methods.inverse import deletion
from pysdr.methods.renyi import search
from pysdr.model.fit import unit


@pytest.mark.parametrize(
    ("method", "d"), [("sir", 1), ("dr", 2), ("phd", 2), ("ols", 1), ("lad", 1)]
)
@pytest.mark.parametrize("exact", [False, True])
def test_influence_equals_fits_without_the_row(method, d, exact):
    data = regression(0, 60, 3, curved)
    fit = sdr("y ~ .", data, method, d=d)
    found, back = fit.influence(exact), np.linalg.inv(standardise(data.to_numpy()[:, :3])[1])
    for row in (0, 17, 59):
        options = {"slices": fit.rows["slice"].drop(row)} if "slice" in fit.rows else {}
        without = sdr("y ~ .", data.drop(row), method, d=d, **options).directions.to_numpy()
        rho = subspace_distance(
            back @ without,
            back
            @ fit.directions.to_numpy()
            / np.linalg.norm(back @ fit.directions.to_numpy(), axis=0),
            "benasseni",
        )
        assert_allclose(found.sif[row], 59 * (rho - 1), atol=1e-5)
        if d == 1:
            assert_allclose(
                found.esif.loc[row, "Dir1"], 59 * (fit.directions - without)["Dir1"], atol=1e-5
            )
    assert_allclose(found.auc, -found.sif.mean())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "options"),
    [
        (150, {"method": "renyi"}),
        (150, {"method": "renyi", "variant": "published", "alpha": 0.8}),
        (1100, {"method": "phd"}),
        (1100, {"method": "phdy"}),
        (3100, {"method": "dr"}),
    ],
)
def test_fast_influence_ranks_rows_as_refitting_does(n, options):
    fit = sdr("y ~ .", datasets.simulate("study-1", n).data, d=2, **options)
    fast, exact = fit.influence(), fit.influence(exact=True)
    assert spearmanr(fast.sif, exact.sif).statistic > 0.98
    assert fast.auc == pytest.approx(exact.auc, rel=0.15)


@pytest.mark.parametrize(("method", "n"), [("mave", 150), ("opg", 150), ("ire", 450)])
def test_linearised_influence_follows_refitting(method, n):
    fit = sdr("y ~ .", regression(0, n, 3, curved), method, d=2)
    # These leave out how the kernel or the weights move, so they are rougher.
    assert np.corrcoef(*(fit.influence(e).esif["Dir2", "x2"] for e in (False, True)))[0, 1] > 0.75


def test_a_planted_outlier_is_named_first():
    data = DATA["mussels"].rename(index="mussel {}".format)
    data.loc["mussel 7", "M"] = 400
    found = sdr("M ~ .", data, "ols").influence()
    assert found.largest(1).index.tolist() == ["mussel 7"]
    assert found.plot().axes[0].texts[0].get_text() == "mussel 7"


@pytest.mark.parametrize("method", ["sir", "ols", "phd"])
def test_a_row_that_alone_spans_a_column_has_no_influence_value(method):
    data = regression(0, 50, 2, curved).assign(only=np.arange(50) == 4)
    sif = sdr("y ~ .", data, method, d=1).influence().sif
    assert sif.index[sif.isna()].tolist() == [4]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cluster-ols", "k": 3},
        {"method": "cluster-ols", "k": 3, "variant": "published"},
        {"method": "cluster-lad", "k": 3},
        {"method": "lasso-sir", "penalty": 0.1},
        {"method": "renyi", "refine": True},
        {"method": "dcov"},
    ],
    ids=str,
)
def test_a_rough_update_follows_refitting_with_no_help_from_refits(options):
    data = regression(0, 120, 3, lambda x, e: x @ [1, 0.7, 0.5] + e / 2)
    fit = sdr("y ~ .", data, d=1, **options)._fit
    updated = fit.estimate.leave_one_out().bases[..., 0]
    refitted = deleted_bases(fit.model.method, fit.model.source, fit.estimate, True, 0)
    changes = [
        one / one[:, :1] - fit.directions[:, 0] / fit.directions[0, 0]
        for one in (updated, refitted.bases[..., 0])
    ]
    assert np.linalg.norm(changes[0] - changes[1]) < 0.2 * np.linalg.norm(changes[1])


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *(
            (method, options)
            for method in ("sir", "save", "dr")
            for options in ({}, {"ridge": 0.7})
        ),
        ("sir", {"group": "g"}),
        ("save", {"group": "g"}),
    ],
    ids=str,
)
def test_the_influence_function_of_a_kernel_is_the_limit_of_deleting(method, options, monkeypatch):
    data = regression(0, 200, 4, curved)
    data["g"] = data.x1 > 0.5
    # With so many copies of each row, deleting one changes the fit to first order only.
    copies = 100 * (1 + np.arange(200) % 2)
    formula = "y ~ x0 + I(x1 + x0) + I(10 * x2) + x3"
    fit = sdr(formula, data, method, d=2, slices=4, weights=copies, **options)
    monkeypatch.setattr(deletion, "_MOST_INFLUENTIAL", 1)
    first_order = fit.influence().esif
    for row in (0, 17, 199):
        fewer = copies - (np.arange(200) == row)
        slices = fit.rows["slice"]
        without = sdr(formula, data, method, d=2, slices=slices, weights=fewer, **options)
        moved = nearest(
            fit._fit.model.method, fit._fit.scale, without._fit.directions, fit._fit.directions
        )
        change = (copies.sum() - 1) * (fit.directions.to_numpy() - unit(moved)).T.ravel()
        assert np.linalg.norm(first_order.loc[row] - change) < 0.005 * np.linalg.norm(change)


@pytest.mark.parametrize("formula", ["y ~ .", "round(y) ~ .", "I(x2 > 0) + y ~ x0 + x1"])
def test_the_update_of_pfc_allows_for_the_ranks_that_a_row_moves(formula):
    data = regression(0, 300, 3, curved)
    fit = sdr(formula, data, "pfc", d=1)._fit
    updated = fit.estimate.leave_one_out().bases
    refitted = deleted_bases(fit.model.method, fit.model.source, fit.estimate, True, 0).bases
    first_order, exact = (
        nearest(fit.model.method, fit.scale, one, fit.directions) - fit.directions
        for one in (updated, refitted)
    )
    # The terms of second order are a few times p / n.
    assert np.median(np.abs(first_order - exact)) < 0.04 * np.median(np.abs(exact))


def test_what_the_renyi_search_leaves_unfinished_is_not_put_down_to_the_rows(monkeypatch):
    monkeypatch.setattr(search, "_PARTS_TOLERANCE", 3e-3)
    esif = sdr("y ~ .", regression(0, 2_100, 4, curved), "renyi", d=1).influence().esif
    assert np.linalg.norm(esif.mean()) < 0.02 * np.linalg.norm(esif.std())


def test_the_report_says_how_the_rows_were_deleted():
    data = regression(0, 140, 3, curved)
    clustered = sdr("y ~ .", data, "dcov", d=1, cluster=np.arange(140) // 2).influence()
    text = " ".join(str(clustered).split())
    assert "most extreme rows" in text
    assert "not by whole clusters" in text
    assert "updating" not in str(sdr("y ~ .", data[:30], "dcov", d=1).influence())

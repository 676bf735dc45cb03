"""Dimension folding against the paper's own least squares, and its tests by simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.optimize import minimize
from support import assert_level, standardise

from pysdr import SDRError, SDRWarning, fold, sdr, subspace_distance


def matrices(rng, n, rows, columns):
    """Normal entries whose correlation falls with their distance, and is not separable."""
    places = np.array(list(np.ndindex(rows, columns)))
    correlation = np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 2)
    entries = rng.standard_normal((n, len(places))) @ np.linalg.cholesky(correlation).T
    return entries.reshape(n, rows, columns)


RNG = np.random.default_rng(0)
X = matrices(RNG, 200, 4, 3)
Y = (X[:, 0, 1] + X[:, 2, 1] + 1) ** 2 + X[:, 3, 1] * X[:, 0, 0] + RNG.standard_normal(200) / 2


def flat(fit):
    return np.kron(fit.left, fit.right)


@pytest.mark.parametrize(("method", "d"), [("sir", (1, 1)), ("dr", (1, 1)), ("dr", (2, 2))])
def test_the_fit_minimises_the_least_squares_of_li_kim_and_altman(method, d):
    z, root = standardise(X.reshape(200, -1))
    slices = np.split(z[np.argsort(Y)], 4)
    if method == "sir":
        targets = np.column_stack([part.mean(axis=0) for part in slices])
    else:
        gaps = [(one[:, None] - other).reshape(-1, 12) for one in slices for other in slices]
        targets = np.hstack([2 * np.eye(12) - gap.T @ gap / len(gap) for gap in gaps])

    def basis(parameters):
        left, right = np.split(parameters, [4 * d[0]])
        return np.kron(left.reshape(4, -1), right.reshape(3, -1))

    def squares(parameters):
        return np.linalg.lstsq(np.linalg.solve(root, basis(parameters)), targets)[1].sum()

    starts = np.random.default_rng(1).standard_normal((4, 4 * d[0] + 3 * d[1]))
    best = min((minimize(squares, start) for start in starts), key=lambda found: found.fun)
    assert subspace_distance(flat(fold(X, Y, d, method, slices=4)), basis(best.x)) < 1e-4


@pytest.mark.parametrize("ridge", [0, 0.5])
@pytest.mark.parametrize("method", ["sir", "dr"])
def test_a_matrix_of_one_column_gives_the_ordinary_method(method, ridge):
    data = pd.DataFrame(X[:, :, 1]).add_prefix("x").assign(y=Y)
    plain = sdr("y ~ .", data, method, d=2, slices=5, ridge=ridge)
    folded = fold(X[:, :, 1:2], Y, (2, 1), method, slices=5, ridge=ridge)
    assert subspace_distance(folded.left, plain) < 1e-5


@pytest.mark.parametrize("method", ["sir", "dr"])
def test_folding_halves_the_error_of_flattening(method):
    errors = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = matrices(rng, 400, 10, 10)
        y = x[:, 0, 0] + rng.standard_normal(400) / 2
        data = pd.DataFrame(x.reshape(400, -1)).add_prefix("x").assign(y=y)
        bases = flat(fold(x, y, method=method)), sdr("y ~ .", data, method, d=1)
        errors.append([subspace_distance(basis, np.eye(100)[0]) for basis in bases])
    folded, flattened = np.mean(errors, axis=0)
    assert folded < flattened / 2


def test_a_ridge_fits_more_entries_than_observations():
    rng = np.random.default_rng(2)
    x = rng.standard_normal((150, 14, 12))
    y = x[:, 3, 5] + rng.standard_normal(150) / 4
    with pytest.raises(SDRError, match="ridge=1"):
        fold(x, y)
    fit = fold(x, y, method="sir", ridge=1)
    assert subspace_distance(flat(fit), np.eye(168)[3 * 12 + 5], "angle") < 25
    assert "The tests need 40 more" in str(fit.summary())


@pytest.mark.slow
@pytest.mark.parametrize("test", ["robust", "permutation"])
def test_the_tests_hold_their_level_with_correlated_entries_and_have_power(test):
    pvalues = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = matrices(rng, 200, 4, 3)
        fit = fold(x, (x[:, 0, 0] + 0.5) ** 2 + rng.standard_normal(200) / 2)
        each = fit.coordinate_test(test=test, n_resamples=99).table["pvalue"]
        block = fit.coordinate_test([0, 1], [1, 2], test=test, n_resamples=99).table["pvalue"]
        pvalues.append([*each, *block])
    assert np.mean(np.array(pvalues)[:, [0, 4]] <= 0.05) > 0.9
    assert_level(np.delete(pvalues, [0, 4], axis=1), low=0.01, high=0.06)


def test_the_table_is_indexed_by_side_and_position_and_a_row_is_a_submatrix():
    fit = fold(X, Y)
    table = fit.coordinate_test().table
    assert list(table.index) == [("row", i) for i in range(4)] + [("column", j) for j in range(3)]
    assert_frame_equal(fit.coordinate_test(rows=[1, 3]).table, table.iloc[[1, 3]])
    assert_allclose(fit.coordinate_test(1, range(3)).table, table.iloc[[1]])
    assert fit.coordinate_test(range(4), range(3)).table["pvalue"].item() < 0.01
    holm = fit.coordinate_test(adjust="holm").table
    assert_allclose(holm["pvalue"].min(), 7 * table["pvalue"].min())


def test_order_units_and_transposition_change_nothing():
    fit = fold(X, Y, (2, 1))
    order = np.random.default_rng(3).permutation(200)
    by_row = np.array([[1e-6], [1], [1e6], [3]])
    by_column = np.array([[10], [1e-3], [1]])
    moved = fold(((X + 100) * by_row * by_column.T)[order], Y[order], (2, 1))
    assert subspace_distance(np.linalg.qr(moved.left * by_row).Q, fit.left) < 1e-3
    assert subspace_distance(moved.right * by_column, fit.right) < 1e-5
    assert_frame_equal(moved.coordinate_test().table, fit.coordinate_test().table, rtol=1e-3)
    assert_allclose(fold(X.mT, Y, (1, 2)).right, fit.left, atol=1e-3)


def test_reduce_is_the_centred_product_and_the_fit_owns_its_data():
    x, y = X.copy(), Y.copy()
    fit = fold(x, y, (2, 2))
    assert (x == X).all()
    x[:] = y[:] = fit.left[:] = 0
    expected = fit.left.T @ (X - X.mean(axis=0)) @ fit.right
    assert_allclose(fit.reduce(), expected, atol=1e-10)
    assert_allclose(pickle.loads(pickle.dumps(fit)).reduce(X[:3]), expected[:3], atol=1e-10)
    assert_allclose(fit.left.T @ fit.left, np.eye(2), atol=1e-12)


def test_data_in_other_forms_give_the_same_fit():
    labels = np.where(Y > 2, "high", "low")
    expected = fold(X[2:], labels[2:] == "low").left
    gappy = X.astype(object)
    gappy[:2, 1, 1] = [None, pd.NA]
    masked = np.ma.masked_array(X, pd.isna(gappy))
    for x, y in [
        (gappy, labels),
        (masked, pd.Series(labels, dtype="category").to_frame()),
        (X.tolist(), [None, np.nan, *labels[2:]]),
        (X, pd.array([None, None, *(Y[2:] > 2)], "Int64")),
    ]:
        fit = fold(x, y)
        assert_allclose(fit.left, expected, atol=1e-6)
        assert "198, after dropping 2" in str(fit.summary())
    with pytest.warns(SDRWarning, match="were dropped"):
        fold(X, np.where(Y > 1, Y, np.nan))


def test_constant_entries_are_left_out_and_duplicates_cannot_be_tested():
    padded = fold(np.pad(X, ((0, 0), (0, 1), (0, 0)), constant_values=0.1), Y)
    assert_allclose(padded.left, np.r_[fold(X, Y).left, [[0]]], atol=1e-6)
    assert padded.coordinate_test().table["pvalue"].isna().tolist() == [i == 4 for i in range(8)]
    symmetric = fold(X[:, :3] + X[:, :3].mT, X[:, 1, 1])
    assert subspace_distance(flat(symmetric), np.eye(9)[4], "angle") < 10
    with pytest.raises(SDRError, match=r"symmetric.*\(1, 0\)"):
        symmetric.coordinate_test()


@pytest.mark.parametrize(("d", "count"), [((1, 1), 3), ((2, 1), 4), ((3, 2), 6)])
def test_the_summary_and_the_plot_show_both_sides(d, count):
    fit = fold(X, pd.Series(np.where(Y > 2, "$a$", "b_"), name="<y>"), d)
    rows, columns = fit.summary().tables
    assert_allclose(rows.iloc[:, :-1], fit.left)
    assert_allclose(columns["pvalue"], fit.coordinate_test().table["pvalue"]["column"])
    assert "<y>" not in fit.summary().as_html()
    assert sum(ax.has_data() for ax in fit.plot().axes) == count


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": X[:, 0]}, r"X has shape \(200, 3\).*sdr"),
        ({"X": [X[0], X[1, :2]]}, "X is not a stack"),
        ({"X": X.astype(str)}, "X is not a stack"),
        ({"X": X + 1j}, "X is not a stack"),
        ({"X": np.where(X[5, 1, 2] == X, np.inf, X)}, r"X\[5, 1, 2\] is infinite"),
        ({"X": X.T}, "y has 200 values, but X has 3"),
        ({"X": X * 0}, "X varies in only 0 rows"),
        ({"X": np.zeros((200, 50, 41))}, "limit is 2,000"),
        ({"X": X[:5], "y": Y[:5]}, "5 observations"),
        ({"y": Y * 0}, "y is constant"),
        ({"y": np.c_[Y, Y]}, "y has shape"),
        ({"y": Y.astype(str)}, "y has 200 classes"),
        ({"y": np.r_[np.inf, Y[1:]]}, "y has an infinite"),
        ({"y": np.r_[np.nan, Y[1:]], "missing": "raise"}, "at positions 0"),
        ({"y": Y > 2, "slices": 3}, "slices=3 does not apply"),
        ({"y": Y > 2, "method": "sir", "d": (2, 1)}, "cannot find d="),
        ({"d": 1}, "d=1 is not valid"),
        ({"d": (1, 4)}, r"d\[1\]=4"),
        ({"d": (0, 1)}, r"d\[0\]=0"),
        ({"method": "save"}, "method='save'"),
        ({"ridge": -1}, "ridge=-1"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, cause):
    with pytest.raises(SDRError, match=cause):
        fold(**{"X": X, "y": Y} | arguments)


def test_bad_calls_are_refused_by_name():
    fit = fold(X, Y)
    for arguments in ({"rows": 4}, {"columns": -1}, {"rows": []}, {"rows": True}, {"test": "t"}):
        with pytest.raises(SDRError, match=f"{next(iter(arguments))}="):
            fit.coordinate_test(**arguments)
    with pytest.raises(SDRError, match=r"shape \(3, 4\)"):
        fit.reduce(X.mT)

"""The robust test and the test of a matrix's entries, against one regression at a time."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import sqrtm
from support import linear, regression

from pysdr import SDRError, sdr
from pysdr.inference.entries import _index_basis, _pvalue
from pysdr.inference.gcm.test import robust_test

N = 240
DATA = regression(0, N, 6, lambda x, e: x[:, 0] * (1 + x[:, 1]) + x[:, 5] ** 2 / 4 + 1.5 * e)
DATA = DATA.assign(x2=np.exp(DATA.x2 + DATA.x0), x3=1.0 * (DATA.x3 > 1), x4=DATA.x4 + DATA.x1**2)


def residuals(y, x):
    return y - x @ np.linalg.lstsq(x, y)[0]


def leverages(x):
    return np.diag(x @ np.linalg.pinv(x))[:, None]


def whitened(x, weights=1):
    return x @ np.linalg.inv(sqrtm((x * weights).T @ x / len(x)))


def squares(x):
    return (x**2).sum(axis=1, keepdims=True)


def curves(t, count):
    return chebvander(np.tanh(t / 2), count + 1)[:, 2:]


def sparse_residuals(score, v):
    """Forward selection by the extended BIC."""
    n, p = v.shape

    def criterion(columns):
        unexplained = np.sum(residuals(score, v[:, columns]) ** 2)
        return n * np.log(unexplained) + len(columns) * (np.log(n) + 2 * np.log(p))

    chosen = []
    while criterion(best := min(([*chosen, j] for j in range(p)), key=criterion)) < criterion(
        chosen
    ):
        chosen = best
    return residuals(score, v[:, chosen])


def basis(v, terms, smooth, score):
    """The columns of W, each with the terms that it uses. `terms` has the term of each of `v`."""
    n = len(v)
    found = [((), np.ones(n)), *(((term,), one) for term, one in zip(terms, v.T, strict=True))]
    # Groups are no columns of the predictors, and a factor's first level is not one either.
    p = sum(max(terms.count(term) - 1, 1) for term in set(terms) - {"group"})
    found += [((terms[j],), curves(v[:, j], min(n // (8 * p), 5) - 1)) for j in smooth]
    left = sparse_residuals(score, v)

    def strength(pair):
        products = v[:, pair].prod(axis=1) * left
        return products.sum() ** 2 / (products @ products)

    pairs = [(a, b) for a, b in combinations(range(len(terms)), 2) if terms[a] != terms[b]]
    pairs = sorted(pairs, key=strength, reverse=True)[: min(n // 30, 30)]
    found += [((terms[a], terms[b]), v[:, a] * v[:, b]) for a, b in pairs]
    for i, j in pairs[: min(len(pairs) // 7, 2)]:
        a, b = np.tanh(v[:, [i, j]].T / 2)
        found.append(((terms[i], terms[j]), np.c_[a * a * b, a * b * b, a * a * b * b]))
    return found


def tail(a, b, inflation):
    """Of the covariances of a's columns with b's, where `a` and `b` are paired with their whitened
    forms."""
    (a, white_a), (b, white_b) = a, b
    n = len(a)
    products = np.einsum("ni,nj->nij", white_a, white_b).reshape(n, -1)
    k = products.shape[1]
    kurtosis = [
        max(np.mean(squares(x) ** 2) / np.mean(squares(x) * w) ** 2 - 0.5 - 2 / x.shape[1], 0)
        for x, w in ((a, 1), (b, inflation))
    ]
    values, vectors = np.linalg.eigh((products * inflation).T @ products)
    kept = 1 / (1 + 4 * np.prod(kurtosis) / n)
    variances = np.maximum(values, kept * values + (1 - kept) * n)
    statistic = ((products.sum(axis=0) @ vectors) ** 2 / variances).sum()
    shares = squares(a) * squares(b) * inflation
    correction = min(k * (shares**2).sum() / shares.sum() ** 2, 0.4)
    excess = np.clip(statistic - k - 2, 0, 5 * np.sqrt(2 * k))
    return stats.chi2.sf(statistic * (1 + excess * correction / (2 * k + 4)), k)


def response_scores(x, y):
    """By degree; and the leading one, which for classes is the first canonical variate."""
    if y.dtype == float:
        n = len(y)
        scores = np.sqrt(n) * np.linalg.qr(np.vander(stats.rankdata(y) / n, 4, True)).Q[:, 1:]
        return np.split(scores, 3, axis=1), scores[:, 0]
    scores = whitened(stats.zscore(np.eye(3)[y, 1:]))
    return [scores], scores @ np.linalg.svd(whitened(stats.zscore(x)).T @ scores).Vh[0]


def coded(column):
    """A number on the asinh scale, or the indicators of all the levels."""
    if column.dtype != float:
        return pd.get_dummies(column).to_numpy(float)
    x = column.to_numpy()
    ordered = np.sort(x)
    interdecile = ordered[len(x) - 1 - len(x) // 10] - ordered[len(x) // 10]
    return np.arcsinh((x - np.median(x)) / (interdecile or 1))[:, None]


def robust_pvalue(frame, y, tested):
    """`frame` has a column for each term, and perhaps a "group". `tested` names some terms."""
    each = {term: stats.zscore(coded(frame[term])) for term in frame}
    v = np.hstack(list(each.values()))
    terms = [term for term, columns in each.items() for _ in columns.T]
    smooth = [j for j, one in enumerate(v.T) if len(set(one)) > 2]
    x = pd.get_dummies(frame.drop(columns="group", errors="ignore"), drop_first=True)
    scores, lead = response_scores(x.to_numpy(float), y)
    columns = basis(v, terms, smooth, lead)
    w = np.column_stack([one for used, one in columns if not {*used} & {*tested}])
    index = stats.zscore(lead - residuals(lead, w))
    mean_square = np.mean(v[:, [j for j in smooth if terms[j] not in tested]] ** 2, axis=1)
    distance = (mean_square - 1) / (mean_square + 1)
    w = np.c_[w, curves(index, min(int(len(y) ** 0.3), 7)), distance, distance**2]

    # Of a factor's indicators, the last is redundant.
    own = np.hstack([each[term][:, : max(each[term].shape[1] - 1, 1)] for term in tested])
    inflation = 1 / (1 - np.minimum(leverages(w), 0.9))
    r = whitened(residuals(own, w))
    radius = np.sqrt(own.shape[1]) + 1.5
    mean = residuals(r * np.minimum(radius / np.sqrt(squares(r)), 1), w)
    size = residuals(np.minimum(squares(r) * inflation, radius**2), w)
    errors = [residuals(one, w) for one in scores]

    parts = [(mean, *pair) for pair in zip(errors, [0.36, 0.22, 0.04], strict=False)]
    if any(terms[j] in tested for j in smooth):
        parts += [(size, *pair) for pair in zip(errors, [0.11, 0.04], strict=False)]
    pvalues = [tail((a, whitened(a)), (b, whitened(b, inflation)), inflation) for a, b, _ in parts]
    if own.shape[1] > 8:
        return weighted_simes(pvalues, np.array([share for *_, share in parts]))
    e, others = residuals(lead[:, None], w), v[:, [term not in tested for term in terms]]
    for other in others.T:
        a = mean * other[:, None]
        pvalues.append(tail((a, a / np.sqrt(np.mean(a**2))), (e, whitened(e)), 1))
    curved = ((e * others**2).sum(axis=0) ** 2) / squares((e * (others**2 - 1)).T)[:, 0]
    curved = np.exp(np.minimum(0.4 * curved, 3.5))
    shares = np.r_[[share for *_, share in parts], 0.23 * curved / curved.sum()]
    return weighted_simes(pvalues, shares)


def weighted_simes(pvalues, shares):
    return min(p * shares.sum() / shares[np.less_equal(pvalues, p)].sum() for p in pvalues)


def assert_follows_the_recipe(fit, frame, y, tested):
    found = fit.coordinate_test(tested, test="robust", joint=True).table
    expected = robust_pvalue(frame, y, tested)
    assert_allclose(found[["pvalue", "statistic"]].iloc[0], [expected, -2 * np.log(expected)], 1e-3)


@pytest.mark.parametrize("tested", [[0], [1], [2], [3], [4], [5], [2, 5], [1, 3, 4]], ids=str)
@pytest.mark.parametrize(
    ("y", "groups"),
    [
        (DATA.y, None),
        (np.maximum(DATA.y, 3), None),
        (np.digitize(DATA.y, [-1, 1]), None),
        (DATA.y, np.arange(N) % 7 % 3),
    ],
    ids=["numbers", "tied", "classes", "groups"],
)
def test_the_robust_test_follows_its_recipe(tested, y, groups):
    formula = "y ~ ." if y.dtype == float else "factor(y) ~ ."
    fit = sdr(formula, DATA.assign(y=y), "sir", d=1, group=groups)
    frame = DATA.drop(columns="y")
    if groups is not None:
        frame["group"] = groups
    assert_follows_the_recipe(fit, frame, y, [f"x{j}" for j in tested])


@pytest.mark.parametrize("tested", [["x1"], ["g"], ["h"], ["g", "x2"], ["g", "h", "x4"]], ids=str)
@pytest.mark.parametrize("classes", [False, True], ids=["numbers", "classes"])
@pytest.mark.parametrize("weighted", [False, True], ids=["rows", "frequencies"])
def test_the_recipe_holds_with_factors_and_frequency_weights(tested, classes, weighted):
    rng = np.random.default_rng(0)
    frame = DATA.drop(columns="y")
    frame["g"] = np.array(list("uvw"))[np.digitize(DATA.x0 + rng.normal(size=N), [-1, 0.5])]
    frame["h"] = rng.choice(list("abcdefg"), N)
    y = (DATA.y + DATA.x4 * (frame.g == "v")).to_numpy()
    if classes:
        y = np.digitize(y, [-1, 1])
    counts = rng.integers(1, 4, N) if weighted else None
    formula = "factor(y) ~ ." if classes else "y ~ ."
    fit = sdr(formula, frame.assign(y=y), "sir", d=1, weights=counts)
    rows = np.repeat(np.arange(N), counts if weighted else 1)
    assert_follows_the_recipe(fit, frame.iloc[rows], y[rows], tested)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "p", "shared_scale"), [(400, 100, False), (100, 30, True)], ids=["normal", "t3"]
)
def test_a_joint_hypothesis_with_few_rows_to_a_column_holds_its_level(n, p, shared_scale):
    rng = np.random.default_rng(0)
    # For speed, each sample serves several disjoint hypotheses.
    hypotheses = np.split(np.arange(10, p), p // 10 - 1)
    pvalues = []
    while len(pvalues) < 300:
        x = rng.standard_normal((n, p))
        if shared_scale:
            x /= np.sqrt(rng.chisquare(3, (n, 1)) / 3)
        t = x[:, 0] + x[:, 1]
        y = (t * t if shared_scale else t) + rng.standard_normal(n) / 2
        fit = sdr("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), "sir", d=1)
        pvalues.extend(robust_test(fit._fit.model.source, hypotheses)["pvalue"])
    # .05, and 2.5 standard errors of the simulation.
    assert np.mean(np.less(pvalues, 0.05)) < 0.082


@pytest.mark.parametrize(
    ("n", "p", "width", "message"),
    [(200, 160, 1, "1.25 times as many"), (100, 60, 40, "40 degrees of freedom.* take 39")],
)
def test_too_few_rows_for_the_columns_are_refused(n, p, width, message):
    data = regression(0, n, p, linear)
    terms = [f"x{j}" for j in range(width)]
    with pytest.raises(SDRError, match=message):
        sdr("y ~ .", data, "sir", d=1).coordinate_test(terms, test="robust", joint=True)
    fewer = sdr(f"y ~ . - x{p - 1}", data, "sir", d=1)
    assert fewer.coordinate_test(terms, test="robust", joint=True).table["pvalue"].notna().all()


def test_the_statistic_still_orders_terms_whose_p_values_underflow():
    data = regression(0, 8_000, 2, lambda x, e: x[:, 0] + x[:, 1] / 2 + e / 2)
    table = sdr("y ~ .", data, "sir", d=1).coordinate_test(test="robust").table
    assert (table["pvalue"] < 1e-300).all()
    assert table["statistic"]["x0"] > table["statistic"]["x1"] > 1_400


@pytest.mark.parametrize("seed", range(8))
def test_the_test_of_entries_follows_its_recipe(seed):
    rng, n = np.random.default_rng(seed), 60
    tested, others, indices, bends, scores = np.split(rng.standard_t(5, (n, 25)), [2, 6, 8, 23], 1)
    distances = n * leverages(others)
    weights = np.sqrt(9 / (5 + distances))
    x = np.c_[weights, weights * others, np.ones(n), weights**2, weights * bends[:, :13]]
    inflation = (1 - leverages(x)) ** -0.5
    means = whitened(residuals(weights * tested / tested.std(axis=0), x))
    spreads = residuals(np.abs(means * inflation), x)
    errors = residuals(weights * scores, x)
    products = residuals(errors[:, :1] * np.tanh(indices / 2), x)
    df = n - x.shape[1]
    pvalues = []
    for u, responses in ((means, np.c_[errors, products]), (spreads, errors)):
        for f in responses.T:
            terms = u * f[:, None] * inflation
            sandwich = f @ u @ np.linalg.solve(terms.T @ terms, f @ u) / df
            r2 = min(1 - np.sum(residuals(f, u) ** 2) / (f @ f), sandwich)
            pvalues.append(stats.f.sf(r2 / 2 / ((1 - r2) / (df - 2)), 2, df - 2))
    expected = stats.false_discovery_control(pvalues).min()
    assert _pvalue(tested, others, indices, bends, scores, 1) == pytest.approx(expected)


def test_the_curves_of_two_indices_come_in_order_of_degree():
    t = np.random.default_rng(0).standard_normal((9, 2))
    a, b = (chebvander(np.tanh(one / 2), 5).T for one in t.T)
    expected = [a[1], b[1], a[2], b[2], a[1] * b[1], a[3], b[3], a[4], b[4], a[5], b[5]]
    assert_allclose(_index_basis(t).T, expected)


def test_the_robust_test_does_not_depend_on_a_factors_baseline():
    data = DATA.assign(g=np.array(list("uvw"))[np.arange(N) % 7 % 3])
    data["y"] += data.x4 * (data.g == "v")
    tables = [
        sdr("y ~ x0 + x1 + x4 + g", one, "sir", d=1).coordinate_test(test="robust").table
        for one in (data, data.replace({"g": {"u": "z"}}))
    ]
    assert_allclose(*(table["statistic"] for table in tables), rtol=1e-4)

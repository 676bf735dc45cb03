import pandas as pd
import pytest
from design.cases import assert_same, assert_same_tests, clean, fit, refusal

from pysdr import SDRWarning

D = clean()
U, V, W, M = D.g == "u", D.g == "v", D.g == "w", D.h == "m"


@pytest.mark.parametrize(
    ("right", "columns"),
    [
        ("g + a", {"g[T.v]": V, "g[T.w]": W, "a": D.a}),
        ("a:b + x", {"x": D.x, "a:b": D.a * D.b}),
        ("a:g", {"a:g[u]": D.a * U, "a:g[v]": D.a * V, "a:g[w]": D.a * W}),
        ("a * h", {"a": D.a, "h[T.m]": M, "a:h[T.m]": D.a * M}),
        (
            "g * h",
            {"g[T.v]": V, "g[T.w]": W, "h[T.m]": M, "g[T.v]:h[T.m]": V & M, "g[T.w]:h[T.m]": W & M},
        ),
        ("factor(k > 50) + a", {"factor(k > 50)[T.True]": D.k > 50, "a": D.a}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_column_is_named_for_what_it_holds(right, columns):
    expected = fit("y ~ .", pd.DataFrame(columns).assign(y=D.y))
    pd.testing.assert_frame_equal(fit(f"y ~ {right}").directions, expected.directions, atol=1e-9)


@pytest.mark.parametrize(
    ("term", "suffixes"),
    [
        ("as.factor(g)", ["[T.v]", "[T.w]"]),
        ("factor(g, c('w', 'v', 'u'))", ["[T.v]", "[T.u]"]),
        ("C(g, levels=['w', 'unused', 'v', 'u'])", ["[T.v]", "[T.u]"]),
        ("C(g, Treatment('v'))", ["[T.u]", "[T.w]"]),
        ("C(g, contr.sum)", ["[S.u]", "[S.v]"]),
    ],
)
def test_the_coding_of_a_factor_changes_its_columns_but_no_p_value(term, suffixes):
    found, expected = fit(f"y ~ {term} + a + x"), fit("y ~ g + a + x")
    assert found.directions.index[:2].tolist() == [term + suffix for suffix in suffixes]
    assert_same(found, expected)
    for test in ("robust", "asymptotic"):
        assert_same_tests(found, expected, test)


@pytest.mark.parametrize("term", ["C(g, Treatment('z'))", "C(g, c('w', 'v', 'u'))"])
def test_contrasts_that_do_not_fit_are_refused(term):
    assert f"contrasts in {term}" in refusal(fit, f"y ~ a + {term}")


@pytest.mark.parametrize("test", ["robust", "asymptotic", "permutation"])
def test_a_term_of_several_columns_is_tested_whole(test):
    whole = fit("y ~ a + g").coordinate_test("g", test=test, n_resamples=50).table
    apart = fit("y ~ a + v + w", D.assign(v=V, w=W))
    joint = apart.coordinate_test(["v", "w"], joint=True, test=test, n_resamples=50).table
    assert whole.index.tolist() == ["g"]
    assert whole["statistic"].item() == pytest.approx(joint["statistic"].item())


def test_an_empty_cell_of_an_interaction_is_set_aside():
    with pytest.warns(SDRWarning, match="set aside"):
        result = fit("y ~ a + g * h", D[~(W & M)])
    assert result.set_aside == {"g[T.w]:h[T.m]": "constant"}


def test_the_model_left_by_elimination_is_coded_as_a_fresh_fit_would_be():
    path = fit("y ~ x + a * g").drop1(1e-300, keep=["x", "a"])
    assert path.dropped == ["a:g", "g"]
    pd.testing.assert_frame_equal(path.fit.directions, fit("y ~ x + a").directions)

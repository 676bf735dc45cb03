import numpy as np
import pandas as pd
import pytest
from design.cases import clean, fit, refusal
from numpy.testing import assert_allclose

D = clean().assign(j=lambda data: data.k % 3)
FORMULA = "y ~ a + log(x) + g + factor(j)"
ROW = {"a": 0.5, "x": 2.0, "g": "v", "j": 1}


@pytest.mark.parametrize(
    ("right", "transform"),
    [
        ("a + g + factor(j)", None),
        ("a * g + x:h", None),
        ("scale(x) + center(a) + I(scale(b)^2)", None),
        ("poly(x, 2) * h", None),
        ("bs(x, 4) + ns(a, 3)", None),
        ("C(g, Sum) + ifelse(a > 0, 'up', 'down') + I(k > 50)", None),
        ("x * k", "normal-scores"),
        ("x + a", "yeo-johnson"),
        ("x + k + g", "box-cox"),
    ],
)
def test_one_row_equals_the_batch_and_the_fitted_row(right, transform):
    result = fit(f"y ~ {right}", D, transform=transform)
    assert_allclose(result.reduce(D), result.reduce(), atol=1e-10)
    for row in (0, 57, 119):
        assert_allclose(result.reduce(D.loc[[row]]), result.reduce().loc[[row]], atol=1e-10)


def test_new_rows_are_centred_on_the_fitted_mean():
    result, x = fit("y ~ a + x", D[:80]), D[["a", "x"]]
    pd.testing.assert_frame_equal(
        result.reduce(D[80:]), (x[80:] - x[:80].mean()) @ result.directions
    )


def test_columns_are_matched_by_name_and_the_response_is_not_needed():
    result = fit(FORMULA, D)
    new = D[["j", "g", "x", "a"]].assign(extra=np.inf)
    assert_allclose(result.reduce(new), result.reduce(), atol=1e-12)


def test_similar_names_do_not_share_what_a_transform_learned():
    data = D.rename(columns={"a": "u v", "x": "u_v"})
    result = fit("y ~ scale(`u v`) + scale(u_v)", data)
    assert_allclose(result.reduce(data[:5]), result.reduce()[:5], atol=1e-12)


@pytest.mark.parametrize("name", ["a", "x", "g", "j"])
def test_a_new_row_with_a_gap_is_kept_as_nan(name):
    result = fit(FORMULA, D)
    new = D[:4].assign(**{name: D[name].mask(D.index == 1)}).set_axis([7, 7, 8, 8])
    expected = result.reduce()[:4].drop(1).reindex(range(4)).set_axis(new.index)
    pd.testing.assert_frame_equal(result.reduce(new), expected)
    assert result.reduce(ROW | {name: None})["Dir1"].isna().tolist() == [True]


def test_an_expression_reads_new_text_as_it_read_the_fitted_text():
    result = fit("y ~ a + g.map({'u': 1, 'v': 2, 'w': 5})", D)
    assert_allclose(result.reduce(D.astype({"g": "category"})), result.reduce(), atol=1e-12)


def test_no_new_rows_give_an_empty_frame():
    assert fit(FORMULA, D).reduce(D[:0]).shape == (0, 1)


@pytest.mark.parametrize(
    "new",
    [
        D.assign(g=pd.Categorical(D.g, ["w", "unused", "v", "u"])),
        D.astype({"j": float}),
        D.convert_dtypes(),
        D.to_dict("list"),
    ],
    ids=["categories", "floats", "nullable", "dict"],
)
def test_new_data_may_hold_the_same_values_in_other_types(new):
    result = fit(FORMULA, D)
    assert_allclose(result.reduce(new), result.reduce(), atol=1e-12)


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (ROW | {"g": "z"}, "g has the level 'z', which the fit never saw"),
        (ROW | {"j": 7}, "factor(j) has the level 7"),
        (ROW | {"g": 1}, "'g' held text in the fit, but holds numbers"),
        (ROW | {"a": "0,5"}, "'a' held numbers in the fit, but holds text"),
        (ROW | {"a": pd.Timestamp(0)}, "'a' held numbers in the fit, but holds dates"),
        (ROW | {"a": np.inf}, "'a' is infinite"),
        (ROW | {"x": 0}, "log(x) is infinite"),
        (D.rename(columns={"x": "X"}), "no column 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_new_data_that_the_fit_cannot_code_are_refused_by_name(new, words):
    assert words in refusal(fit(FORMULA, D).reduce, new)


def test_a_declared_level_that_no_fitted_row_had_is_unseen():
    result = fit("y ~ a + g", D.assign(g=pd.Categorical(D.g, list("uvwz"))))
    assert "level 'z'" in refusal(result.reduce, ROW | {"g": "z"})


def test_an_eliminated_column_is_not_needed():
    final = fit("y ~ a + x + g", D).drop1(1e-300, keep=["a", "x"]).fit
    assert_allclose(final.reduce(D[["a", "x"]]), final.reduce(), atol=1e-12)

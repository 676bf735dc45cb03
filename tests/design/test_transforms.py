import numpy as np
import pandas as pd
import pytest
from design.cases import assert_same, clean, fit, refusal
from numpy.testing import assert_allclose
from scipy import stats

D = clean()
NAMES = ["normal-scores", "yeo-johnson", "box-cox"]


def by_scipy(transform, fitted, new):
    if transform == "normal-scores":
        scores = stats.norm.ppf(stats.rankdata(fitted) / (len(fitted) + 1))
        return np.interp(new, np.sort(fitted), np.sort(scores))
    family = stats.boxcox if transform == "box-cox" else stats.yeojohnson
    # docs/data.md holds the power within 5 of zero.
    return family(new.to_numpy(float), np.clip(family(fitted.to_numpy(float))[1], -5, 5))


@pytest.mark.parametrize(
    ("transform", "column"),
    [
        *[(name, D.x) for name in NAMES],
        *[(name, 20 - D.x) for name in NAMES],
        ("yeo-johnson", D.x - 2),
        ("yeo-johnson", 2 - D.x),
        ("normal-scores", D.x.round()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_transform_equals_scipys_on_fitted_and_on_new_rows(transform, column):
    data = pd.DataFrame({"y": D.y, "v": column, "k": D.k})
    old, new = data[:80], data[80:]

    def transformed(rows):
        return rows.assign(**{name: by_scipy(transform, old[name], rows[name]) for name in "vk"})

    found, expected = fit("y ~ .", old, transform=transform), fit("y ~ .", transformed(old))
    # scipy locates the power as a minimum, so to about the square root of the precision.
    assert_allclose(found.directions, expected.directions, rtol=1e-4)
    reduced = expected.reduce(transformed(new))
    assert_allclose(found.reduce(new), reduced, atol=1e-4 * reduced["Dir1"].std())


@pytest.mark.parametrize("transform", ["normal-scores", "box-cox"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_transform_that_should_ignore_units_does(transform, unit):
    data = D.assign(x=np.cbrt(D.b + 5))
    found = fit("y ~ x + k", data.assign(x=data.x * unit), transform=transform)
    assert_same(found, fit("y ~ x + k", data, transform=transform), 1e-7)


@pytest.mark.parametrize("transform", NAMES)
def test_an_offset_does_not_flatten_a_column(transform):
    result = fit("y ~ x", D.assign(x=D.x + 1e9), transform=transform)
    assert result.reduce()["Dir1"].rank().equals(D.x.rank().rename("Dir1"))


@pytest.mark.parametrize("transform", NAMES)
def test_factors_two_valued_columns_bases_and_the_response_are_left_alone(transform):
    formula = "log(y) ~ g + I(k > 50) + poly(a, 2)"
    found, expected = fit(formula, transform=transform), fit(formula)
    assert found.directions.equals(expected.directions)
    assert found.rows.equals(expected.rows)


def test_an_interaction_multiplies_the_transformed_columns():
    scores = D.assign(**{name: by_scipy("normal-scores", D[name], D[name]) for name in "ax"})
    assert_same(fit("y ~ a * x", transform="normal-scores"), fit("y ~ a * x", scores))


def test_normal_scores_are_held_at_the_ends():
    result = fit("y ~ x", transform="normal-scores")
    assert_allclose(result.reduce({"x": [-5, 99]}), result.reduce().agg(["min", "max"]))


def test_box_cox_names_a_column_that_is_not_positive():
    assert "but a goes down to" in refusal(fit, "y ~ x + a", transform="box-cox")
    assert "but x goes down to 0" in refusal(fit("y ~ x", transform="box-cox").reduce, {"x": 0})

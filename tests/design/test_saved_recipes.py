import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from design.cases import clean, design, refusal
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pysdr import SDRError
from pysdr.design.frames import Frame
from pysdr.storage.recipes import recipe_from_data, recipe_to_data

D = clean()
NEW = Frame(D.assign(b=D.b.mask(D.index == 2))[:9])
CALLER = {"pd": pd, "knots": np.array([2.0, 4.0]), "power": 3, "scores": {"u": 1, "v": 4, "w": 9}}


def saved(recipe):
    data, arrays = recipe_to_data(recipe)
    return json.loads(json.dumps(data, allow_nan=False)), arrays


def assert_replays_alike(found, expected, new=NEW):
    assert found.layout.columns == expected.layout.columns
    assert_array_equal(found.replay(new)[0], expected.replay(new)[0])
    for one, other in zip(found.replay_linear(new), expected.replay_linear(new), strict=True):
        assert_array_equal(one, other)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("g ~ a * h + poly(x, b, degree=2)", {}),
        ("log(y) ~ ns(x, 3):C(g, Sum) + I(scale(a) + scale(a)^2) + bs(x, knots=knots)", {}),
        ("y ~ cut(a, 3) + cut(x, c(0, 2, Inf)) + factor(h, labels=c('F', 'M'))", {}),
        ("y ~ np.log(x) + pd.cut(k, [0, 50, 100]) + I(a^power * np.pi) + g.map(scores)", {}),
        ("y ~ b.fillna(0) + relevel(g, 'v') + I(k %in% 1:40 | h.str.upper() == 'F')", {}),
        ("Surv(y, k > 30) ~ a + offset(log(x))", {"covariates": "g * center(b)"}),
        *[("y ~ x * k", {"transform": one}) for one in ("normal-scores", "yeo-johnson", "box-cox")],
    ],
)
def test_a_saved_recipe_codes_new_rows_as_before(formula, options):
    recipe = design(formula, D, caller=CALLER, **options).recipe
    loaded = recipe_from_data(*saved(recipe))
    assert_replays_alike(loaded, recipe)
    assert (loaded.formula.text, loaded.formula.left) == (formula, recipe.formula.left)


@pytest.mark.parametrize(
    "levels",
    [
        [(1, "a"), (1, "b"), (2, "a")],
        [0.1, 2.0, np.inf],
        [1, "two", b"3"],
        [Decimal("1.10"), Decimal("2"), Decimal("3")],
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
        pd.period_range("2020Q1", periods=3, freq="Q"),
        pd.to_timedelta([1, 2, 3], unit="h"),
        pd.interval_range(0, 3),
    ],
    ids=lambda levels: type(levels[0]).__name__,
)
def test_levels_of_any_kind_are_kept(levels):
    known = pd.Index(list(levels), tupleize_cols=False)
    data = D.assign(g=pd.Categorical.from_codes(D.k % 3, known, ordered=True))
    recipe = design("y ~ a * g", data).recipe
    loaded = recipe_from_data(*saved(recipe))
    assert [list(one) for one in loaded.levels.values()] == [list(levels)]
    assert loaded.ordered == recipe.ordered
    assert_replays_alike(loaded, recipe, Frame(data))


def test_the_first_layout_stays_readable():
    scaled = ["call", "scale", ["call", "np.log", ["column", 0]]]
    expression = {"code": scaled, "state": [{"array": "s"}], "suffixes": [""], "whole": False}
    data = {
        "formula": "y ~ g + scale(np.log(x))",
        "kinds": {"y": "numbers", "g": "text", "x": "numbers"},
        "names": {"np.log": ["library", "numpy.log"]},
        "factors": [
            {"label": "y", "variables": ["y"]},
            {"label": "g", "variables": ["g"], "levels": ["w", "u", "v"], "ordered": False},
            {"label": "scale(np.log(x))", "variables": ["x"], **expression},
        ],
        **{"responses": [0], "event": None, "terms": [[1], [2]]},
        **{"covariates": [], "offsets": [], "transform": None},
    }
    columns, _ = recipe_from_data(data, {"s": np.array([1.0, 2.0])}).replay(Frame(D))
    assert_array_equal(columns, [D.g == "u", D.g == "v", (np.log(D.x) - 1) / 2])


def test_the_users_function_must_be_supplied_unless_only_the_response_needs_it():
    functions = {"cube": lambda v: v**3}
    recipe = design("root(y) ~ cube(a)", caller=functions | {"root": np.vectorize(abs)}).recipe
    assert "functions={'cube': cube}" in refusal(recipe_from_data, *saved(recipe))
    assert_replays_alike(recipe_from_data(*saved(recipe), functions), recipe)


def test_what_could_not_be_loaded_is_not_saved():
    recipe = design("y ~ x.apply(np.log)").recipe
    assert "x.apply(np.log) cannot be saved" in refusal(recipe_to_data, recipe)


@pytest.mark.parametrize(
    ("code", "names"),
    [
        (["method", "to_csv", ["column", 0]], {}),
        (["method", "apply", ["column", 0], ["constant", "to_csv"]], {}),
        (["attribute", "__class__", ["column", 0]], {}),
        (["method", "abs", ["name", "np"]], {}),
        (["call", "np.copy", ["column", 0]], {}),
        (["call", "np.copy", ["column", 0]], {"np.copy": ["library", "numpy.copy"]}),
        (["call", "print", ["column", 0]], {"print": ["supplied", None]}),
        (["name", "cube.__name__"], {"cube.__name__": ["supplied", None]}),
        (["lambda", "v"], {}),
    ],
)
def test_a_loaded_expression_reaches_only_what_is_listed(code, names):
    data, arrays = saved(design("y ~ log(x)").recipe)
    data["factors"][1]["code"] = code
    with pytest.raises(SDRError, match="saved formula"):
        recipe_from_data(data | {"names": names}, arrays, {"cube": lambda v: v**3})


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


RICH = design(
    "log(y) ~ ns(x, 2) * C(g, Sum) + k + cut(a, 2) + np.abs(b) + offset(b)",
    covariates="factor(h, labels=c('F', 'M'))",
    transform="normal-scores",
).recipe
JUNK = [
    None,
    True,
    -1,
    0,
    2,
    1e300,
    "",
    "g",
    "text",
    [],
    [0],
    [[]],
    ["a", "a"],
    {},
    {"float": "nan"},
]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_damaged_data_raise_nothing_but_our_error(draws):
    data, arrays = saved(RICH)
    owner, key = draws.draw(st.sampled_from(list(places(data))))
    owner[key] = draws.draw(st.sampled_from([*JUNK, *({"array": name} for name in arrays)]))
    try:
        recipe = recipe_from_data(data, arrays)
        columns, kept = recipe.replay(NEW)
        recipe.replay_linear(NEW)
    except SDRError:
        return
    assert columns.shape == (len(recipe.layout.columns), kept.sum())

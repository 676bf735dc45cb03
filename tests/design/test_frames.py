import numpy as np
import pandas as pd
import pytest
from design.cases import N, assert_same, clean, design, fit, refusal

D = clean()


@pytest.fixture
def pl():
    return pytest.importorskip("polars")


@pytest.mark.parametrize("convert", [list, np.asarray, pd.Series])
def test_a_dict_of_columns_is_a_frame(convert):
    assert_same(fit("y ~ .", {name: convert(D[name]) for name in D}), fit("y ~ ."))


def test_a_frame_on_a_row_major_array_is_copied_whole():
    x = np.random.default_rng(0).normal(size=(9_000, 4))
    found = design("y ~ .", pd.DataFrame(x, columns=list("yabc"), copy=False))
    np.testing.assert_array_equal(found.sample.x, x[:, 1:])


def test_a_masked_value_is_missing():
    data = {"y": D.y, "a": D.a, "k": np.ma.masked_greater(D.k.to_numpy(), 90)}
    assert_same(fit("y ~ .", data), fit("y ~ a + k", D[D.k <= 90]))


@pytest.mark.parametrize(
    ("name", "cast"),
    [
        ("x", lambda pl, column: column),
        ("x", lambda pl, column: column.fill_null(float("nan"))),
        ("k", lambda pl, column: column.cast(pl.Int8)),
        ("k", lambda pl, column: column.cast(pl.Int128)),
        ("k", lambda pl, column: column.cast(pl.Decimal(9, 2))),
        ("k", lambda pl, column: column.cast(pl.Date)),
        ("h", lambda pl, column: column == "m"),
        ("g", lambda pl, column: column),
        ("g", lambda pl, column: column.cast(pl.Categorical)),
        ("g", lambda pl, column: column.cast(pl.Enum(["unused", "w", "v", "u"]))),
    ],
    ids=["null", "nan", "int8", "int128", "decimal", "date", "bool", "text", "category", "enum"],
)
def test_a_polars_frame_gives_the_pandas_answer(pl, name, cast):
    data = pl.DataFrame(D.to_dict("list") | {name: [None, *D[name].tolist()[1:]]})
    data = data.with_columns(cast(pl, data[name]))
    found = fit("y ~ .", data)
    assert_same(found, fit("y ~ .", D[1:]))
    np.testing.assert_allclose(found.reduce(data)[1:], found.reduce(), atol=1e-10)


@pytest.mark.parametrize(
    "index",
    [np.arange(N) // 2, np.arange(N)[::-1], pd.MultiIndex.from_frame(D[["g", "h"]]), D.g],
    ids=["repeated", "reversed", "levels", "text"],
)
def test_any_index_is_carried_through_the_dropping_of_rows(index):
    data = D.assign(a=D.a.mask(D.k > 90)).set_axis(index)
    found = fit("y ~ a + log(x) + g", data)
    assert_same(found, fit("y ~ a + log(x) + g", D[D.k <= 90]))
    assert found.reduce().index.equals(data.dropna().index)


def test_a_repeated_name_matters_only_if_it_is_used():
    data = pd.concat([D, D[["x"]]], axis=1)
    assert_same(fit("y ~ a + b", data), fit("y ~ a + b"))
    assert "2 columns named 'x'" in refusal(fit, "y ~ .", data)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (D.to_numpy(), "pandas.DataFrame(array"),
        ("mussels.csv", "data is a str"),
        ({"y": [1, 2, 3], "a": [1, 2]}, "one length, but 'y' has 3 values, 'a' has 2"),
        (D[:0], "no rows"),
        ({"y;a": ["1;2"]}, "sep=';'"),
    ],
    ids=["array", "path", "ragged", "empty", "semicolons"],
)
def test_what_is_not_a_table_is_refused(data, words):
    assert words in refusal(fit, "y ~ a", data)


@pytest.mark.parametrize("library", ["polars", "lazy", "arrow"])
def test_other_libraries_keep_the_order_of_a_response(pl, library):
    data = D.assign(y=pd.qcut(D.y, 3, labels=["lo", "mid", "hi"]), a=D.a.mask(D.k > 90))
    if library == "arrow":
        other = pytest.importorskip("pyarrow").Table.from_pandas(data)
    else:
        columns = data.to_dict("list")
        other = pl.DataFrame(columns, schema_overrides={"y": pl.Enum(["lo", "mid", "hi"])})
        other = other.lazy() if library == "lazy" else other
    found = fit("y ~ .", other)
    assert_same(found, fit("y ~ .", data))
    assert found.family == "ordinal"
    assert found.predict_proba(other).columns.tolist() == ["lo", "mid", "hi"]


def test_an_arrow_dictionary_keeps_its_levels():
    data = D.assign(k=pd.Categorical(D.k % 3, [2, 0, 1]), g=D.g.mask(D.k > 90))
    found = fit("y ~ .", pytest.importorskip("pyarrow").Table.from_pandas(data))
    assert found.directions.index.equals(fit("y ~ .", data).directions.index)


def test_pandas_expressions_choose_and_weigh_rows():
    found = fit("y ~ .", subset=pd.col("a") > -1, weights=pd.col("k"))
    assert_same(found, fit("y ~ .", D[D.a > -1], weights="k"))
    assert "nothing" in refusal(fit, "y ~ .", subset=pd.col("nothing") > 0)
    assert "as text" in refusal(found.update, subset=pd.col("a") > 0)

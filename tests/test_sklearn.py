import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import DATA, curved, regression

from pysdr import SDRError, SDRWarning, datasets, sdr, subspace_distance
from pysdr.sklearn import SDR, SDRClassifier, SDRRegressor

pytestmark = pytest.mark.filterwarnings("ignore::pysdr.SDRWarning")


@parametrize_with_checks([SDR(), SDR("sir", d=1), SDRRegressor(), SDRClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_equals_sdr_with_weights_and_pandas_output():
    data, weights = DATA["mussels"].set_axis(range(100, 182)), np.arange(82) % 3
    x = data.drop(columns="M").rename(columns={"L": "y"})
    found = SDR("dr", d=2).set_output(transform="pandas").fit(x, data.M, weights).transform(x)
    assert found.columns.tolist() == ["sdr0", "sdr1"]
    assert found.index.equals(data.index)
    assert_allclose(found, sdr("M ~ .", data, "dr", d=2, weights=weights).reduce(data))


def test_a_grid_search_finds_d():
    data = regression(0, 500, 6, curved)
    search = GridSearchCV(
        make_pipeline(SDR("mave"), KNeighborsRegressor()), {"sdr__d": [1, 2, 4]}, cv=3
    )
    assert search.fit(data.drop(columns="y"), data.y).best_params_ == {"sdr__d": 2}


def test_ten_integer_codes_are_ten_classes():
    x, y = load_digits(return_X_y=True)
    fitted = SDR("dr", d=3).fit(x, y)
    assert fitted.results_.rows["slice"].nunique() == 10
    assert_allclose(fitted.transform(x), (x - x.mean(axis=0)) @ fitted.components_.T, atol=1e-9)


def test_tiny_units_text_labels_and_no_seed_change_nothing():
    x, labels = (
        DATA["mussels"][["L", "S", "W"]].to_numpy(),
        np.digitize(DATA["mussels"].M, [15, 25]),
    )
    other = SDR("sir", d=2, random_state=None).fit(x * 1e-12, labels.astype(str))
    assert_allclose(other.components_, SDR("sir", d=2).fit(x, labels).components_)


@pytest.mark.parametrize("method", ["index", "sir", "mave", "renyi"])
def test_renumbering_the_classes_changes_nothing(method):
    x, y = load_wine(return_X_y=True)
    first, second = (
        SDR(method, d=2).fit_transform(x[:, :5], labels) for labels in (y, np.array([7.0, 0, 3])[y])
    )
    assert subspace_distance(first, second, "angle") < 0.5


@pytest.mark.parametrize("argument", ["weights", "sampling_weights"])
def test_a_regressor_equals_sdr_on_a_frame_with_factors(argument):
    data = datasets.load_ais()[["LBM", "Ht", "Wt", "Sex", "Sport"]].astype({"Sex": "category"})
    weights = 1 + np.arange(len(data)) % 3 + 0.5 * (argument == "sampling_weights")
    x = data.drop(columns="LBM")
    fit = sdr("LBM ~ .", data, **{argument: weights})
    model = SDRRegressor().fit(x, data.LBM, weights)
    assert_allclose(model.predict(x), fit.predict())
    assert model.columns_.tolist() == fit.directions.index.tolist()


def test_a_classifier_equals_sdr_and_keeps_the_order_of_ordered_classes():
    data = DATA["mussels"].assign(M=lambda x: pd.qcut(x.M, 3, ["small", "medium", "large"]))
    x = data.drop(columns="M")
    model = SDRClassifier(family="ordinal").fit(x, data.M)
    assert model.classes_.tolist() == ["large", "medium", "small"]
    assert_allclose(model.predict_proba(x), sdr("M ~ .", data).predict_proba()[model.classes_])
    with pytest.raises(SDRError, match="needs an order"):
        model.fit(x, data.M.astype(str))


def test_cross_validation_warns_of_nothing():
    data = DATA["mussels"].sort_values("S")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        scores = cross_val_score(SDRRegressor(), data[["L", "S"]], data.M, error_score="raise")
    assert np.isfinite(scores).all()


def test_a_level_that_the_fit_never_saw_is_named():
    data = datasets.load_ais()
    x = data[["Ht", "Wt", "Sport"]]
    model = SDRRegressor(d=1).fit(x, data.LBM)
    with pytest.warns(SDRWarning, match="Sport has levels .* 'Row'"):
        found = model.predict(x.assign(Sport="Darts"))
    assert_allclose(found, model.predict(x.assign(Sport="Row")))
    with pytest.raises(SDRError, match="Darts"):
        model.set_params(handle_unknown="error").predict(x.assign(Sport="Darts"))
    with pytest.raises(SDRError, match=r"missing values .* in Sport"):
        model.predict(x.assign(Sport=None))


def test_another_methods_option_is_ignored_with_a_warning():
    data = DATA["mussels"]
    with pytest.warns(SDRWarning, match="'index' ignores slices=4, which is for 'sir'"):
        SDR(slices=4).fit(data[["L", "S"]], data.M)


def test_a_refused_fit_leaves_an_estimator_unfitted():
    X = np.random.default_rng(0).normal(size=(50, 3))
    estimator = SDRRegressor("sir", d=1).fit(X, X[:, 0] + X[:, 1] ** 2)
    with pytest.raises(ValueError, match="none such"):
        estimator.set_params(method="none such").fit(X, X[:, 0])
    with pytest.raises(NotFittedError):
        estimator.predict(X)


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import numpy as np, polars as pl
from pysdr.sklearn import SDRClassifier
a, e = np.random.default_rng(0).normal(size=(2, 90))
X = pl.DataFrame({"a": a, "g": list("uvw") * 30})
names = ["lo", "mid", "hi"]
y = pl.Series(np.array(names)[np.digitize(a + e, [-1, 1])], dtype=pl.Enum(names))
model = SDRClassifier(d=1, family="ordinal").fit(X, y)
print(model.predict_proba(X).shape, model.results_.family)
"""


def test_polars_needs_no_pyarrow():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_PYARROW], text=True)
    assert printed.strip() == "(90, 3) ordinal"

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import DATA, curved, regression

from pysdr import sdr
from pysdr.sklearn import SDR

pytestmark = pytest.mark.filterwarnings("ignore::pysdr.SDRWarning")


@parametrize_with_checks([SDR(), SDR("sir", d=1)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_equals_sdr_with_weights_and_pandas_output():
    data, weights = DATA["mussels"].set_axis(range(100, 182)), np.arange(82) % 3
    x = data.drop(columns="M").rename(columns={"L": "y"})
    found = SDR(d=2).set_output(transform="pandas").fit(x, data.M, weights).transform(x)
    assert found.columns.tolist() == ["sdr0", "sdr1"]
    assert found.index.equals(data.index)
    assert_allclose(found, sdr("M ~ .", data, d=2, weights=weights).reduce(data))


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

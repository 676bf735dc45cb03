import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import curved, linear, noise, regression

from pysdr import sdr


@pytest.mark.parametrize("test", ["index", "robust", "permutation", "asymptotic"])
def test_each_step_is_the_test_of_the_smaller_model_on_the_same_rows(test):
    data = regression(0, 200, 4, linear)
    data.loc[:9, "x3"] = np.nan
    path, terms = sdr("y ~ .", data, "dr", d=1).drop1(0.001, test=test), ["x0", "x1", "x2", "x3"]
    for step, dropped in enumerate(path.dropped, 1):
        alone = (
            sdr("y ~ " + " + ".join(terms), data[10:], "dr", d=1).coordinate_test(test=test).table
        )
        assert_allclose(path.table.loc[step, "statistic"], alone["statistic"])
        assert path.table.loc[step, "pvalue"].idxmax() == dropped
        terms.remove(dropped)
    assert path.kept == path.fit.terms == terms == ["x0"]
    assert path.fit.nobs == 190


def test_keep_and_steps_limit_the_path():
    fit = sdr("y ~ .", regression(0, 200, 4, linear), d=1)
    assert fit.drop1(0.001, keep="x2").kept == ["x0", "x2"]
    assert fit.drop1(0.001, steps=1).dropped == fit.drop1(0.001).dropped[:1]


def test_a_term_never_goes_before_one_that_contains_it():
    dropped = sdr("y ~ x0 + x1 + x2 * x3", regression(0, 300, 4, curved), d=1).drop1(1e-3).dropped
    assert dropped[0] == "x2:x3"
    assert sorted(dropped[1:]) == ["x2", "x3"]


def test_every_term_can_go():
    data = regression(0, 100, 2, noise)
    final = sdr("y ~ .", data).drop1(1e-6).fit
    assert (final.formula, final.d) == ("y ~ 1", 0)
    assert "y ~ 1" in str(final.summary())
    assert_allclose(final.predict(data), data.y.mean(), atol=data.y.sem() / 10)


@pytest.mark.filterwarnings("ignore::pysdr.SDRWarning")
@pytest.mark.parametrize("constant", ["q", 1.0])
def test_only_a_constant_term_can_be_left(constant):
    fit = sdr("y ~ x0 + c", regression(0, 100, 1, noise).assign(c=constant), d=1)
    assert fit.drop1(1e-9, keep="c").kept == ["c"]

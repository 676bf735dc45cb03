"""Every pairing of a method with an option, a kind of data or a call works, or says what to use."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import SINGLE_INDEX, regression

from pysdr import SDRError, compare, sdr
from pysdr.inference.selection import RULES
from pysdr.methods import METHODS

DATA = regression(0, 70, 4, lambda x, e: (x[:, 0] + 1) ** 2 + x[:, 1] + e / 2)
DATA = DATA.assign(w=DATA.x2 + DATA.y, g=["a", "b"] * 35, n=[1, 2] * 35, c=pd.qcut(DATA.y, 3))
ALL, SLICED, CLUSTER = set(METHODS), {"sir", "save", "dr"}, {"cluster-ols", "cluster-lad"}
PHD = {"phd", "phdy", "phdq"}
SLICING, KERNEL = SLICED | {"ire", "lasso-sir"}, SLICED | PHD
MANY = ALL - set(SINGLE_INDEX)
ADVICE = re.compile(r"\b([Uu]se|It is for|Give|are for) ")

pytestmark = pytest.mark.usefixtures("shared_index_model")

OPTIONS = [
    ({"slices": 3}, SLICING),
    ({"ridge": 1}, SLICED),
    ({"ridge": "cv"}, SLICED),
    ({"penalty": 0.3}, {"lasso-sir"}),
    ({"group": "g"}, {"index", "sir", "save", "ire"}),
    ({"degree": 2}, {"pfc"}),
    ({"k": 2}, CLUSTER),
    ({"quantile": 0.3}, {"lad", "cluster-lad"}),
    ({"quantile": [0.2, 0.8], "d": 2}, {"lad", "cluster-lad"}),
    ({"quantile": [0.3]}, {"lad", "cluster-lad"}),
    ({"variant": "published"}, CLUSTER | {"renyi", "pfc", "dcov"}),
    ({"alpha": "auto"}, {"renyi"}),
    ({"refine": True}, {"renyi"}),
    ({"target": "distribution"}, {"mave", "opg"}),
    ({"transform": "normal-scores", "weights": "n"}, ALL),
    ({"d": 0}, ALL),
    ({"d": 2}, MANY | {"cluster-lad"}),
    ({"d": 3}, MANY | {"cluster-lad"}),
    ({"d": 4}, set()),
    ({"formula": "y ~ x0"}, ALL),
    ({"formula": "y ~ x0 + g * x1"}, ALL),
    ({"formula": "I(y > 1) ~ x0 + x1"}, ALL),
    ({"formula": "c ~ x0 + x1"}, MANY - PHD),
    ({"formula": "y + w ~ x0 + x1 + x2"}, SLICING | {"index", "pfc", "dcov"}),
]
RULE_USERS = {
    "index": ALL,
    "test": KERNEL | {"ire", "pfc", "renyi"},
    "ladle": KERNEL | {"pfc"},
    "bic": KERNEL | {"pfc"},
    # With the three slices that ire takes here, these could only answer 1.
    "bootstrap": MANY - {"ire"},
    "influence": MANY - {"ire"},
}
CALLS = [
    *((name, {}, ALL) for name in ("summary", "reduce", "predict", "link", "drop1", "influence")),
    ("influence", {"exact": True}, ALL),
    ("conf_int", {"n_resamples": 19}, ALL),
    ("bootstrap", {"n_resamples": 3}, ALL),
    ("predict_proba", {}, set()),
    ("coordinate_test", {"joint": True}, ALL),
    ("coordinate_test", {"test": "permutation"}, SLICED | PHD | set(SINGLE_INDEX)),
    ("coordinate_test", {"test": "asymptotic"}, SLICED | {"ire", "pfc"}),
    ("coordinate_test", {"test": "asymptotic", "d": 1}, {"sir", "ire", "pfc"}),
    ("dimension_test", {}, ALL),
    ("coordinate_test", {"test": "robust"}, ALL),
    ("predict_interval", {"kind": "mean"}, ALL),
    ("predict_quantile", {}, ALL),
    ("dimension_test", {"test": "asymptotic"}, KERNEL | {"ire", "pfc"}),
    ("dimension_test", {"test": "permutation", "n_resamples": 5}, KERNEL | {"renyi"}),
    ("dimension_test", {"test": "bootstrap", "n_resamples": 5}, SLICED | PHD),
    *(
        ("select_dimension", {"rule": r, "n_resamples": 19, "max_d": 2}, RULE_USERS.get(r, MANY))
        for r in RULES
    ),
    ("plot", {"kind": "summary"}, ALL),
    ("plot", {"kind": "pairs"}, ALL),
    ("plot", {"kind": "loadings", "intervals": False}, ALL),
    ("plot", {"kind": "scree"}, KERNEL | {"pfc"}),
    ("plot", {"kind": "criterion"}, CLUSTER),
    ("plot", {"kind": "clusters"}, CLUSTER),
    ("plot", {"kind": "auc"}, set()),
]


@cache
def plain_fit(method):
    return sdr("y ~ x0 + x1 + x2 + x3", DATA, method, d=1)


def check(result):
    if isinstance(result, pd.DataFrame | pd.Series):
        assert result.notna().all(axis=None)
    elif isinstance(result, Figure):
        assert any(ax.has_data() for ax in result.axes)
    elif hasattr(result, "as_text"):
        text = result.as_text()
        assert max(map(len, text.splitlines())) <= 80
        assert not re.search(r"\bnan\b", text)
    else:
        assert np.isfinite(result.params).all(axis=None)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The intervals show")
@pytest.mark.parametrize(
    ("name", "arguments", "users"), CALLS, ids=[f"{name}{given}" for name, given, _ in CALLS]
)
@pytest.mark.parametrize("method", METHODS)
def test_each_call(method, name, arguments, users):
    call = getattr(plain_fit(method), name)
    if method not in users:
        with pytest.raises(SDRError, match=ADVICE):
            call(**arguments)
        return
    check(result := call(**arguments))
    if name == "select_dimension" and method in ("dr", "renyi"):
        check(result.plot())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize(("options", "users"), OPTIONS, ids=[str(one) for one, _ in OPTIONS])
@pytest.mark.parametrize("method", METHODS)
def test_each_option(method, options, users):
    arguments = {"formula": "y ~ x0 + x1 + x2", "data": DATA, "method": method, "d": 1} | options
    if method not in users:
        with pytest.raises(SDRError, match=ADVICE):
            sdr(**arguments)
        return
    # Choosing d costs no more than giving it, since the summary needs the index model anyway.
    fit = sdr(**arguments | {"d": options.get("d")})
    assert fit.d == options.get("d", max(fit.d, 1))
    for result in (fit.summary(), fit.reduce(DATA), fit.predict(DATA), compare([fit], folds=2)):
        check(result)
    if fit.d:
        check(fit.influence())
        check(fit.bootstrap(n_resamples=2))


@pytest.mark.parametrize("method", ["lad", "cluster-lad"])
def test_each_call_with_several_quantiles(method):
    fit = sdr("y ~ x0 + x1 + x2 + x3", DATA, method, d=2, quantile=[0.2, 0.5, 0.8])
    check(fit.drop1(test="permutation", n_resamples=39))
    check(fit.plot("criterion" if method in CLUSTER else "scree"))
    for rule in ("index", "cv", "bootstrap", "influence"):
        check(fit.select_dimension(rule, n_resamples=5, max_d=2))

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, roc_auc_score
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support import linear, regression

from pysdr import SDRError, compare, sdr
from pysdr.inference.baseline import linear_predictions
from pysdr.inference.ranking import concordance
from pysdr.model.scoring import _of_classes
from pysdr.sample.sample import Sample
from pysdr.smooth.response import read_families

FOLDER = Path(__file__).parent.parent / "results"
DATA = pd.read_csv(FOLDER / "effects.csv")
DATA["band"] = np.digitize(DATA.y, [-1, 1])


def test_concordance_and_its_error_are_those_of_rs_survival():
    columns = (DATA[name].to_numpy() for name in ("time", "a", "w"))
    index, influences = concordance(*columns, DATA.seen.to_numpy() == 1)
    error = np.linalg.norm(np.bincount(DATA.site, influences))
    assert_allclose(
        [index, error], json.loads((FOLDER / "effects.json").read_text())["concordance"]
    )


def test_log_loss_and_auc_are_scikit_learns():
    chances = smf.mnlogit("band ~ b", DATA).fit(disp=0).predict()
    found = _of_classes(DATA.band.to_numpy(), chances.T, DATA.w.to_numpy())
    assert found["log_loss"] == pytest.approx(log_loss(DATA.band, chances, sample_weight=DATA.w))
    area = roc_auc_score(DATA.band, chances, sample_weight=DATA.w, multi_class="ovr")
    assert found["auc"] == pytest.approx(area)


@pytest.mark.parametrize(
    ("formula", "options", "peer"),
    [
        (
            "y ~ a + b",
            {"sampling_weights": "w"},
            lambda: smf.wls("y ~ a + b", DATA, weights=DATA.w).fit(),
        ),
        ("y ~ a", {"group": "g", "covariates": "b"}, lambda: smf.ols("y ~ a + b + g", DATA).fit()),
        ("factor(band) ~ a + b", {}, lambda: smf.mnlogit("band ~ a + b", DATA).fit(disp=0)),
        (
            "band ~ a + b",
            {"family": "ordinal"},
            lambda: OrderedModel(DATA.band, DATA[["a", "b"]], distr="logit").fit(method="bfgs"),
        ),
        (
            "time ~ a + b",
            {"family": "count"},
            lambda: smf.poisson("time ~ a + b", DATA).fit(disp=0),
        ),
    ],
)
def test_the_baseline_is_the_linear_model_of_the_family(formula, options, peer):
    model = sdr(formula, DATA, d=1, **options)._fit.model
    rows = model.source
    (found,) = linear_predictions(model.analysis.families, rows, rows, rows.n_groups)
    assert_allclose(found.T.squeeze(), peer().predict(), rtol=2e-3, atol=2e-3)


def test_survival_is_scored_by_concordance_which_a_line_can_miss():
    data = DATA.assign(time=np.exp(DATA.b**2 + 0.2 * DATA.a))
    found = compare([sdr("Surv(time, seen) ~ b + w", data, cluster="site")], folds=4)
    assert found.table["concordance"].item() > 0.75
    assert found.baseline["concordance"].item() < 0.6
    assert found.table["linear_error"].item() == found.baseline["error"].item()


def test_two_numeric_values_are_scored_as_numbers_and_as_classes():
    table = compare([sdr("I(1 * (y > 0)) ~ a + b", DATA)], folds=4).table
    assert {"r2", "accuracy", "log_loss", "auc"} < set(table)


def test_fits_with_other_events_are_refused():
    with pytest.raises(SDRError, match="another response"):
        compare([sdr(f"Surv(time, {event}) ~ a", DATA, d=1) for event in ("seen", "w > 2")])


@pytest.mark.parametrize("n", [6, 15])
def test_with_few_rows_the_baseline_is_ridge_regression(n):
    data = regression(0, n, 8, linear) + 5
    rows = Sample.of(data.to_numpy()[:, :8], data.y.to_numpy())
    (found,) = linear_predictions(read_families(rows, [None]), rows, rows, 1)
    x = stats.zscore(rows.x)
    assert_allclose(found[0], Ridge(8).fit(x, data.y).predict(x))


def test_the_error_of_two_responses_is_the_mean_of_theirs():
    tables = [
        compare([sdr(f"{left} ~ a", DATA, d=1)], folds=3).baseline for left in ("y + b", "y", "b")
    ]
    assert tables[0].columns.tolist() == ["error", "se"]
    # The folds follow the responses, so they differ.
    expected = (tables[1]["error"].item() + tables[2]["error"].item()) / 2
    assert tables[0]["error"].item() == pytest.approx(expected, abs=0.01)

"""Notes and refusals name what the reader must look at."""

import numpy as np
import pandas as pd
import pytest

from pysdr import SDRError, datasets, sdr


def test_the_note_on_collinearity_names_only_the_collinear_columns():
    data = pd.DataFrame(np.random.default_rng(0).standard_normal((100, 4)), columns=list("abce"))
    data = data.assign(b=data.a + 0.05 * data.b, y=data.a + data.c + data.e)
    (note,) = (x for x in sdr("y ~ a + b + c", data, d=1).summary().page.notes if "inflation" in x)
    assert "determine a, b (" in note or "determine b, a (" in note


@pytest.mark.parametrize(("family", "is_noted"), [("continuous", True), (None, False)])
def test_a_covariate_of_a_continuous_response_points_to_its_effect_on_the_mean(family, is_noted):
    fit = sdr("Bfat ~ Ht + Wt", datasets.load_ais(), covariates="Hg", d=1, family=family)
    assert any("effect on the mean" in note for note in fit.summary().page.notes) == is_noted


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ abs(x)"])
def test_numbers_stored_as_text_are_shown_by_the_value_that_is_no_number(formula):
    data = {"y": [1.0, 3, 2, 5, 4], "x": ["0.5", "1.5", "2.5", "3.5", "4.5-"]}
    with pytest.raises(SDRError, match=r"'4\.5-'"):
        sdr(formula, data)

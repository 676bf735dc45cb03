import numpy as np
import pytest
from scipy.stats import chi2

from pysdr.numerics.chisquare import weighted_tail


@pytest.mark.parametrize("x", [0.01, 3, 20, 400])
def test_the_tail_equals_closed_forms_however_small_it_is(x):
    assert weighted_tail(x, np.full(7, 2.0)) == pytest.approx(chi2.sf(x / 2, 7), rel=1e-8, abs=0)
    two_exponentials = (3 * np.exp(-x / 6) - np.exp(-x / 2)) / 2
    assert weighted_tail(x, np.array([3.0, 1.0]), 2) == pytest.approx(
        two_exponentials, rel=1e-8, abs=0
    )

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import DATA, linear, regression

from pysdr import sdr


def test_the_summary_plot_shows_the_response_against_the_reduced_predictor():
    fit = sdr("M ~ .", DATA["mussels"], d=1)
    ax = fit.plot().axes[0]
    assert_allclose(ax.collections[0].get_offsets(), np.c_[fit.reduce(), DATA["mussels"].M])
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.lines)) == ("Dir1", "M", 1)


def test_many_rows_are_drawn_as_a_density_of_them_all():
    assert (
        sdr("y ~ .", regression(0, 20_000, 2, linear), d=1)
        .plot()
        .axes[0]
        .images[0]
        .get_array()
        .sum()
        == 20_000
    )


@pytest.mark.parametrize("kind", ["summary", "pairs", "loadings", "clusters"])
def test_dollar_signs_in_names_stay_text(kind):
    data = regression(0, 60, 2, linear).set_axis([r"$a_$", r"$\bad$", r"$^$"], axis=1)
    figure, out = (
        sdr("`$^$` ~ .", data, "cluster-ols", k=2).plot(kind, intervals=False),
        io.StringIO(),
    )
    figure.savefig(out, format="svg")
    assert "$" in out.getvalue()

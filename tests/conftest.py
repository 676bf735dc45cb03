import gc
import os
import pickle
from dataclasses import replace

import matplotlib
import pytest

from pysdr.methods.index.method import Index
from pysdr.model.fit import Model

matplotlib.use("Agg")

_ANALYSES = {}


def pytest_configure():
    """For the workers of `-n`, which already fill the cores."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """The libraries and the tests last to the end, so the collector need not search them."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def shared_index_model(monkeypatch):
    """Other methods share one index model of equal rows. The default method still fits its own."""
    own = Model.analysis.func

    def shared(model):
        analysis = own(model)
        if isinstance(model.method, Index):
            return analysis
        # A copy holds the rows, and none of what has been computed from them.
        key = pickle.dumps([replace(analysis.source), analysis.families])
        return _ANALYSES.setdefault(key, analysis)

    monkeypatch.setattr(Model.analysis, "func", shared)

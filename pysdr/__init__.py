"""Sufficient dimension reduction. Start with `pysdr.sdr`."""

from . import datasets
from .api import sdr
from .comparison import anova, compare
from .distance import subspace_distance
from .elliptical import elliptical_weights
from .errors import SDRError, SDRWarning
from .folding import fold
from .publication import side_by_side
from .results.folded import FoldResults
from .results.results import SDRResults
from .results.saved import load

__version__ = "0.3.0.dev0"
__all__ = [
    "FoldResults",
    "SDRError",
    "SDRResults",
    "SDRWarning",
    "anova",
    "compare",
    "datasets",
    "elliptical_weights",
    "fold",
    "load",
    "sdr",
    "side_by_side",
    "subspace_distance",
]

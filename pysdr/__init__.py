"""Sufficient dimension reduction. Start with `pysdr.sdr`."""

from . import datasets
from .api import sdr
from .errors import SDRError, SDRWarning
from .results.results import SDRResults

__version__ = "0.1.0"
__all__ = ["SDRError", "SDRResults", "SDRWarning", "datasets", "sdr"]

"""The front door for a fit that was saved."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from .results import SDRResults
lazy from ..storage import fits


def load(
    path: str | PathLike[str], functions: Mapping[str, Callable[..., Any]] | None = None
) -> SDRResults:
    """Open a fit that `SDRResults.save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or Path
        The file.
    functions : dict, optional
        Any functions of your own that the formula calls, by name.

    Returns
    -------
    SDRResults
        It describes the fit, and reduces and predicts new rows. What needs the fitted rows
        raises an `SDRError` that says so.

    Examples
    --------
    >>> import tempfile
    >>> from pysdr import datasets, load, sdr
    >>> mussels = datasets.load_mussels()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sdr("M ~ L + S", mussels).save(f"{folder}/mussels.sdr")
    ...     saved = load(f"{folder}/mussels.sdr")
    >>> saved.predict_interval(mussels.head()).shape
    (5, 2)
    """
    return SDRResults(fits.read(path, functions))

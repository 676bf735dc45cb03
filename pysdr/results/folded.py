"""What `fold()` returns."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from .. import checks
from ..design.matrices import Response, read_matrices
from ..display.text import Excerpt, Page, Report, Table
from ..errors import SDRError, Unavailable
from ..methods.inverse.slices import slice_facts
from ..model.folded import TESTS, FoldedFit
from ..model.term_tests import DEFAULT_RESAMPLES
from ..numerics.arrays import Array
from .hypotheses import HypothesisTest, adjusted, adjustment
lazy from ..display.canvas import Canvas
lazy from ..display.folded_plot import folded

_NORMALITY = (
    "This test assumes normal entries. Where they are not it can reject far too often; the "
    "default test does not assume it."
)


class FoldResults:
    """A matrix predictor reduced from both sides. Rows and columns are numbered from 0.

    Attributes
    ----------
    left, right : array (rows, d[0]), array (columns, d[1])
        Orthonormal bases, with the leading direction first. Only their spans are determined.
    d : (int, int)
    nobs : int
        The number of observations used.
    method : str
    """

    def __init__(self, fit: FoldedFit, response: Response, dropped: int) -> None:
        self._fit = fit
        self._response = response
        self._dropped = dropped
        self.d = fit.d
        self.nobs = fit.sample.n
        self.method = fit.method.name

    @property
    def left(self) -> Array:
        """The directions among the rows, (rows, d[0])."""
        return self._fit.folding.left.copy()

    @property
    def right(self) -> Array:
        """The directions among the columns, (columns, d[1])."""
        return self._fit.folding.right.copy()

    def __repr__(self) -> str:
        shape = self._fit.varying.shape
        return f"<FoldResults: {shape} to {self.d}, method={self.method!r}, nobs={self.nobs}>"

    def reduce(self, X: Any = None) -> Array:
        """The reduced matrices: left' (X - the fitted mean of X) right.

        Parameters
        ----------
        X : array (n, rows, columns), optional
            New matrices; by default those of the fit. One with a missing entry gives NaN.

        Returns
        -------
        array (n, d[0], d[1])

        Examples
        --------
        >>> from pysdr import fold
        >>> X = np.random.default_rng(0).standard_normal((100, 4, 3))
        >>> fold(X, X[:, 0, 0], d=(2, 1)).reduce(X[:5]).shape
        (5, 2, 1)
        """
        if X is None:
            return self._fit.reduce(self._fit.sample.x)
        matrices = read_matrices(X)
        if matrices.shape[1:] != self._fit.varying.shape:
            raise SDRError(
                f"X holds matrices of shape {matrices.shape[1:]}, but the fit's were "
                f"{self._fit.varying.shape}. Give the same rows and columns."
            )
        return self._fit.reduce(matrices.reshape(len(matrices), -1))

    def coordinate_test(
        self,
        rows: Any = None,
        columns: Any = None,
        *,
        test: str = "robust",
        adjust: str | None = None,
        n_resamples: int | None = None,
    ) -> HypothesisTest:
        """Test that y is independent of some entries, given all the other entries.

        Parameters
        ----------
        rows, columns : int or list of int, optional
            With neither, every row and every column is tested in turn. With one, each of those
            is. With both, there is one test, of the submatrix where they cross: so to test
            several rows together, give all the columns.
        test : {"robust", "permutation"}
            The second is Yang's (2016), and assumes normal entries.
        adjust : {None, "holm", "bh"}
            Allow for the number of tests.
        n_resamples : int, optional
            The number of permutations, by default 2,000.

        Returns
        -------
        HypothesisTest
            Its `table` has `statistic` and `pvalue`, by ("row" or "column", position).

        Examples
        --------
        >>> from pysdr import fold
        >>> X = np.random.default_rng(0).standard_normal((100, 4, 3))
        >>> table = fold(X, X[:, 2, 1] + X[:, 2, 2]).coordinate_test().table
        >>> table.index[table["pvalue"] < 0.001].tolist()
        [('row', 2), ('column', 1), ('column', 2)]
        """
        checks.choice("test", test, TESTS)
        adjust = adjustment(adjust)
        count = checks.resamples(n_resamples, DEFAULT_RESAMPLES)
        hypotheses = _hypotheses(rows, columns, self._fit.varying.shape)
        table = self._fit.test(list(hypotheses.values()), test, count)
        table.index = pd.MultiIndex.from_tuples(hypotheses, names=["side", "position"])
        notes = [] if test == "robust" else [_NORMALITY]
        if table["pvalue"].isna().any():
            notes.append("Where there is no p-value, the entries are constant.")
        if adjust is not None:
            table, note = adjusted(table, adjust)
            notes.append(note)
        null = f"{self._response.name} is independent of these entries, given all the others"
        name = (
            "robust" if test == "robust" else f"permutation ({self.method}, {count:,} permutations)"
        )
        return HypothesisTest("Coordinate test", null, name, table, tuple(notes))

    @cached_property
    def _loadings(self) -> list[pd.DataFrame]:
        """For the rows and for the columns: the loadings by position."""
        return [
            pd.DataFrame(
                basis, columns=[f"{side}{k + 1}" for k in range(basis.shape[1])]
            ).rename_axis(name)
            for basis, side, name in ((self.left, "Left", "row"), (self.right, "Right", "column"))
        ]

    def summary(self) -> Report:
        """The loadings of the rows and of the columns, each with its test.

        Returns
        -------
        Report
            It prints as text, and has `tables`, `as_html()`, `as_latex()` and `as_markdown()`.

        Examples
        --------
        >>> from pysdr import fold
        >>> X = np.random.default_rng(0).standard_normal((100, 4, 3))
        >>> fold(X, X[:, 0, 0]).summary().tables[0].columns.tolist()
        ['Left1', 'pvalue']
        """
        frames = self._loadings
        try:
            test = self.coordinate_test()
            frames = [one.assign(pvalue=test.table["pvalue"][one.index.name]) for one in frames]
            notes = [f"Each p-value is of the robust test that {test.null}.", *test.notes]
        except Unavailable as refusal:
            notes = [str(refusal)]
        if not self._fit.folding.converged:
            notes.append("The search did not converge. Try a smaller d, or ridge=.")
        titles = ("Rows: the left basis", "Columns: the right basis")
        tables = [Table.of(title, frame) for title, frame in zip(titles, frames, strict=True)]
        title = f"Dimension folding: {self._fit.method.info.title}"
        return Excerpt(Page(title, self._facts(), tables, tuple(notes)))

    def _facts(self) -> dict[str, str]:
        fit = self._fit
        rows, columns = fit.varying.shape
        constant = np.count_nonzero(~fit.varying)
        facts = {
            "Response": self._response.name,
            "Observations": f"{self.nobs:,}",
            "Predictor": f"{rows} by {columns}",
            "Reduced to": f"{self.d[0]} by {self.d[1]}",
            **slice_facts(fit.sample, fit.sample.moments.counts),
        }
        if self._dropped:
            facts["Observations"] += f", after dropping {self._dropped:,} with missing values"
        if constant:
            facts["Predictor"] += f", constant in {constant} of its entries"
        if fit.ridge:
            facts["Ridge"] = f"{fit.ridge:g}"
        return facts

    def plot(self, *, ax: Any = None, color: Any = None) -> Figure:
        """Draw the loadings of both sides, and the response against the reduced entries.

        Parameters
        ----------
        ax, color : optional
            Axes to draw on, one for each panel, and a colour or a list of them.

        Returns
        -------
        Figure
            It is not shown. Up to the first two directions of each side are drawn.

        Examples
        --------
        >>> from pysdr import fold
        >>> X = np.random.default_rng(0).standard_normal((100, 4, 3))
        >>> len(fold(X, X[:, 0, 0]).plot().axes)
        3
        """
        canvas = Canvas(ax, color)
        y = self._response
        folded(canvas, self._loadings, self.reduce(), y.values, y.name, y.levels)
        return canvas.figure


def _hypotheses(rows: Any, columns: Any, shape: tuple[int, ...]) -> dict[tuple[str, Any], Array]:
    """A mask of the tested entries for each label."""
    row_of, column_of = np.indices(shape)
    if rows is None and columns is None:
        chosen_rows = list(range(shape[0]))
        chosen_columns = list(range(shape[1]))
    else:
        chosen_rows = _positions("rows", rows, shape[0])
        chosen_columns = _positions("columns", columns, shape[1])
    if rows is not None and columns is not None:
        label = f"rows {checks.listing(chosen_rows)}; columns {checks.listing(chosen_columns)}"
        mask = np.isin(row_of, chosen_rows) & np.isin(column_of, chosen_columns)
        return {("submatrix", label): mask}
    by_row = {("row", i): row_of == i for i in chosen_rows}
    return by_row | {("column", j): column_of == j for j in chosen_columns}


def _positions(name: str, given: Any, count: int) -> list[int]:
    if given is None:
        return []
    listed = np.array(list(given) if isinstance(given, set) else given, object).ravel()
    if not len(listed):
        raise SDRError(f"{name}={given!r} is empty. Give at least one position, counted from 0.")
    return list(dict.fromkeys(checks.integer(name, one, 0, count - 1) for one in listed))

"""The plots of a fit's directions: the reduced rows, the eigenvalues and the loadings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..errors import SDRError
from ..numerics.arrays import Array
from .canvas import GREY, Canvas, literal
from .drawing import cloud, extent, keys, whole_ticks

# As many directions, eigenvalues and loadings as stay legible on a page.
_MOST_PAIRED = 5
_MOST_EIGENVALUES = 30
MOST_LOADINGS = 40
# A histogram has the root of the count for its bins, within these bounds.
_BIN_BOUNDS = (8, 60)
# Its tallest bar takes this share of the panel.
_TALLEST_BAR = 0.9
# In inches, at matplotlib's default size of type.
_LETTER = 0.08
_LINE = 0.17


@dataclass(frozen=True, eq=False)
class Points:
    """The fitted rows. `codes` colour them, and index the legend's `labels`."""

    reduced: pd.DataFrame
    responses: pd.DataFrame
    weights: Array | None
    codes: Array | None
    title: str
    labels: Any


def pairs(canvas: Canvas, points: Points) -> None:
    """The scatterplot matrix of the numeric responses and the reduced predictors."""
    t = points.reduced.iloc[:, :_MOST_PAIRED]
    y = points.responses
    codes = points.codes
    weights = points.weights
    shown = [
        (name, x.to_numpy()) for part in (y.select_dtypes("number"), t) for name, x in part.items()
    ]
    side = 1.2 + 1.9 * len(shown)
    count = len(shown) ** 2
    axes = canvas.panels(count, len(shown), side, side, sharex="col", sharey="row")
    if len(axes) < count:
        raise SDRError(f"This scatterplot matrix needs {count} axes, but ax has {len(axes)}.")
    for (i, j), ax in zip(np.ndindex(len(shown), len(shown)), axes, strict=True):
        if i == j:
            _histogram(ax, shown[i][1], weights)
        else:
            cloud(canvas, ax, shown[j][1], shown[i][1], codes, weights)
        ax.set(xlabel=literal(shown[j][0], 22), ylabel=literal(shown[i][0], 22))
        ax.label_outer()
    canvas.figure.align_labels(axes)
    if codes is not None:
        canvas.legend(keys(canvas, points.labels), points.title)


def _histogram(ax: Axes, values: Array, weights: Array | None) -> None:
    """On a scale of its own, since the panel shares its y axis with scatterplots."""
    bins = int(np.clip(np.sqrt(len(values)), *_BIN_BOUNDS))
    counts, edges = np.histogram(values, bins, extent(values), weights=weights)
    heights = _TALLEST_BAR * np.append(counts, 0) / counts.max()
    own_scale = ax.get_xaxis_transform()
    ax.fill_between(edges, heights, step="post", color="0.7", linewidth=0, transform=own_scale)


def scree(canvas: Canvas, eigenvalues: Array, d: int) -> None:
    """The sizes of the leading eigenvalues, with the first `d` marked."""
    values = eigenvalues[:_MOST_EIGENVALUES]
    ranks = np.arange(1, len(values) + 1)
    sizes = np.abs(values)
    ax = canvas.panel()
    ax.plot(ranks, sizes, "o-", color=GREY, markerfacecolor="white", clip_on=False)
    ax.plot(ranks[:d], sizes[:d], "o", color=canvas.colour(), label=f"kept (d = {d})")
    ax.set(
        xlabel="Direction",
        ylabel="Eigenvalue" + ", in size" * bool(values.min() < 0),
        ylim=(0, None),
    )
    ax.legend(frameon=False)
    whole_ticks(ax)


def loadings(
    canvas: Canvas,
    table: pd.DataFrame,
    bounds: Array | None = None,
    note: str = "",
    centres: Array | None = None,
) -> None:
    """Standardised loadings, with intervals if `bounds` (2, p, d) is given. Those may belong to
    other `centres` (p, d)."""
    size = table.abs().max(axis=1).to_numpy()
    count = min(MOST_LOADINGS, np.count_nonzero(size))
    rows = np.sort(np.argsort(-size, kind="stable")[:count])
    names = [literal(name) for name in table.index[rows]]
    # Each name has room for all its lines.
    room = np.array([name.count("\n") + 1.5 for name in names])
    heights = room / 2 - np.cumsum(room)
    margin = _LETTER * max(len(line) for name in names for line in name.split("\n"))
    d = table.shape[1]
    width = 2.2 + margin + 2.3 * d
    height = 1.4 + _LINE * room.sum()
    axes = canvas.panels(d, d, width, height, sharex=True, sharey=True)
    for j, ax in enumerate(axes):
        values = table.to_numpy()[rows, j]
        ax.axvline(0, color=GREY, linewidth=0.8)
        ends = (0, values) if bounds is None else bounds[:, rows, j]
        ax.hlines(heights, *ends, color=canvas.colour(), linewidth=1.4)
        ax.plot(values, heights, "o", color=canvas.colour())
        if centres is not None:
            ax.plot(centres[rows, j], heights, "|", color=canvas.colour(), markersize=10)
        ax.set(xlabel=f"Standardised loading on {table.columns[j]}", xticks=np.linspace(-1, 1, 5))
        ax.set(xlim=(-1.08, 1.08), ylim=(-room.sum(), 0))
        ax.xaxis.set_major_formatter(lambda x, _: f"{x:g}".replace("-", "\N{MINUS SIGN}"))
        ax.set_yticks(heights, names)
        ax.tick_params(labelleft=j == 0)
        ax.grid(axis="y", color="0.92")
        ax.set_axisbelow(True)
    cut = f"The {len(rows)} largest of {len(table):,} loadings. " * (len(rows) < len(table))
    canvas.note(cut + note)

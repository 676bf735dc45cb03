"""Plots of the choice of d, of influence, and of the methods' own tuning."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..inference.dimension import Selection
from ..numerics.arrays import Array, spaced
from ..numerics.whitening import leading
from . import reduction
from .drawing import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    cloud,
    legend,
    literal,
    log_scale,
    panels,
    whole_ticks,
)
from .fit import Fit
from .summary import detail_frame

_NAMED = 5
_CRITERIA = {
    "pvalue": "P-value that d directions are enough",
    "gain": "Gain from the last index (t statistic)",
    "bic": "BIC",
    "ladle": "Ladle",
    "error": "Cross-validated share unexplained",
}


def _path(ax: Axes, values: pd.Series, chosen: float, name: str) -> None:
    ax.plot(values.index, values, "o-", color=GREY, markerfacecolor="white")
    ax.plot(
        [chosen],
        [values.get(chosen, np.nan)],
        "o",
        color=BLUE,
        markersize=9,
        label=f"chosen: {name} = {chosen:g}",
    )
    ax.set_xticks(values.index)
    ax.set_xlabel(name)
    ax.legend(frameon=False)


def selection(choice: Selection, table: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 1, 5.2, 3.7)
    ax = axes[0, 0]
    if choice.samples:
        samples = [one[np.isfinite(one)] for one in choice.samples.values()]
        boxes = ax.boxplot(
            samples,
            patch_artist=True,
            showfliers=len(samples[0]) <= 5_000,
            medianprops={"color": "black"},
            flierprops={"markersize": 3, "markeredgecolor": GREY},
        )
        for d, box in enumerate(boxes["boxes"], 1):
            box.set_facecolor(COLOURS[5] if d == choice.d else "0.9")
        medians = table["median"]
        ax.set(
            xlabel=f"d (chosen: {choice.d})", ylabel=choice.rule.partition(" in ")[2].capitalize()
        )
        if medians.min() > 0:
            log_scale(ax)
            ax.set_ylim(bottom=max(ax.get_ylim()[0], medians.min() / 30))
        return figure
    if choice.threshold is not None:
        ax.axhline(
            choice.threshold,
            color=RED,
            linestyle="--",
            linewidth=1,
            label=f"threshold: {choice.threshold:g}",
        )
    _path(ax, table[choice.criterion], choice.d, "d")
    ax.set_ylabel(_CRITERIA[choice.criterion])
    return figure


def _curve(sizes: Array) -> tuple[Array, Array]:
    """Ranks from the largest, and the sorted sizes averaged over a window that grows with them."""
    ordered = np.sort(sizes)[::-1]
    ranks = np.unique(np.r_[np.arange(min(len(ordered), 200)), spaced(len(ordered), 500)])
    reach, totals = np.minimum(ranks // 4, len(ordered) - 1 - ranks), np.r_[0, np.cumsum(ordered)]
    reach = np.minimum(reach, len(ordered) // 40)
    return ranks + 1, (totals[ranks + reach + 1] - totals[ranks - reach]) / (2 * reach + 1)


def influence(sif: pd.Series, auc: float) -> Figure:
    figure, axes = panels(1, 1, 6, 4)
    ax, sizes = axes[0, 0], sif.dropna().abs()
    ranks, curve = _curve(sizes.to_numpy())
    ax.plot(ranks, curve, color=BLUE)
    ax.fill_between(ranks, curve, color=BLUE, alpha=0.15, linewidth=0)
    for rank, (name, size) in enumerate(sizes.nlargest(_NAMED).items(), 1):
        ax.plot(rank, size, "o", color=RED, markersize=5)
        ax.annotate(
            literal(name if isinstance(name, str) else f"row {name}", 60),
            (rank, size),
            (0.25, 1.02 - 0.085 * rank),
            textcoords="axes fraction",
            va="center",
            arrowprops={"arrowstyle": "-", "color": "0.7", "linewidth": 0.7, "relpos": (0, 0.5)},
        )
    ax.set(
        xlabel="Rows, by decreasing influence", ylabel="Absolute sample influence", ylim=(0, None)
    )
    ax.set_title(f"AUC = {auc:.3g}", loc="right", fontsize="medium")
    whole_ticks(ax)
    return figure


def auc(fit: Fit) -> Figure:
    detail = fit.estimate.details["auc"]
    table, (figure, axes) = detail_frame(fit, detail), panels(1, 2, 9, 3.7)
    assert detail.samples is not None
    chosen = float(table["chosen"].idxmax())
    for alpha, sizes in zip(table.index, detail.samples, strict=True):
        style = {"color": BLUE, "zorder": 3, "label": f"alpha = {alpha:g}"}
        axes[0, 0].plot(*_curve(sizes), **(style if alpha == chosen else {"color": "0.8"}))
    axes[0, 0].set(xlabel="Rows, by decreasing influence", ylabel="Absolute sample influence")
    log_scale(axes[0, 0])
    axes[0, 0].legend(frameon=False)
    _path(axes[0, 1], table["auc"], chosen, "alpha")
    axes[0, 1].set_ylabel("Area under the curve")
    return figure


def criterion(fit: Fit) -> Figure:
    table, (figure, axes) = (
        detail_frame(fit, fit.estimate.details["criterion"]),
        panels(1, 1, 5, 3.5),
    )
    _path(axes[0, 0], table["criterion"], int(table["chosen"].idxmax()), "k")
    axes[0, 0].set(xlabel="Clusters, k", ylabel="Leave-one-out criterion")
    return figure


def clusters(fit: Fit) -> Figure:
    """The clusters among the predictors, or their two leading components; and against y."""
    sample, y = reduction.in_memory(fit), reduction.responses(fit).columns[0]
    codes = reduction.by_row(fit, fit.estimate.by_row["cluster"]) - 1
    (mean, sd), names = sample.location, fit.model.names
    if sample.p > 2:
        turn = leading(sample.standard.covariance / np.outer(sd, sd))[1][:, :2] / sd[:, None]
        points = reduction.project(sample.columns, mean, turn, len(sample))
        names = [f"Principal component {j} of the predictors" for j in (1, 2)]
    else:
        points = sample.x
    figure, axes = panels(1, 1 + (sample.p > 1), 4.2 * min(sample.p, 2), 3.8)
    if sample.p > 1:
        cloud(axes[0, 0], points[:, 0], points[:, 1], codes, sample.weights)
        axes[0, 0].set(xlabel=literal(names[0], 50), ylabel=literal(names[1], 50))
    index = reduction.reduce(fit)["Dir1"].to_numpy()
    cloud(axes[0, -1], index, sample.y[:, 0], codes, sample.weights)
    axes[0, -1].set(xlabel="Dir1", ylabel=literal(y))
    legend(figure, "cluster", range(1, codes.max() + 2))
    return figure


BY_DETAIL = {"criterion": criterion, "clusters": clusters, "auc": auc}
"""The plots that a fit has if it has the detail of the same name."""

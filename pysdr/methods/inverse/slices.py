"""What the methods that slice the response share: how many slices, and how to report them."""

from dataclasses import dataclass

import numpy as np

from ... import checks
from ...errors import SDRError
from ...numerics.arrays import Array
from ...sample.needs import Needs
from ...sample.sample import Source
from ..protocols import Method

# Slices can be made of any response, and say nothing of how the rows depend on one another.
SLICEABLE = Needs.RESPONSES | Needs.CLASSES | Needs.CLUSTERS
_MOST_LISTED = 12
# Our defaults. Estimates from slice means change little with the number of slices.
_ROWS_PER_SLICE = 10
MOST_DEFAULT_SLICES = 10


@dataclass(frozen=True)
class SlicingMethod(Method):
    """A method that cuts the response into `slices` slices."""

    slices: int | None = None

    def __post_init__(self) -> None:
        if self.slices is not None:
            checks.integer("slices", self.slices, 2, checks.MAX_SLICES)

    def default_slices(self, n: float, p: int) -> float:
        """Slice means are cheap: ten rows to a slice, and more slices than directions."""
        return min(n / _ROWS_PER_SLICE, MOST_DEFAULT_SLICES)

    def rows_to_slice(self, source: Source) -> float:
        """The size of group for which the default number of slices is set."""
        return source.n / source.n_groups

    def prepare(self, source: Source) -> Source:
        if self.slices is not None and all(source.classes):
            raise SDRError(
                f"slices={self.slices} does not apply: a categorical response has one slice for "
                "each class. Leave it out, or convert the response to numbers."
            )
        n = source.n / source.n_groups
        responses = len(source.classes)
        if self.slices is not None and self.slices > n / 2 and source.n > 3:
            raise SDRError(
                f"slices={self.slices} leaves fewer than two rows in a slice. With {n:,.0f} rows, "
                f"give at most {max(int(n / 2), 2)}."
            )
        cells = np.prod([count for count in source.classes if count])
        default = self.default_slices(self.rows_to_slice(source) / cells, source.p)
        if responses > 1:
            # Three slices of each response, as far as the rows allow.
            default = max(default, min(3**responses, n / cells / (_ROWS_PER_SLICE + source.p)))
        sliced = source.sliced(self.slices or max(int(default), 2))
        if len(sliced.slice_groups) == sliced.n_groups:
            raise SDRError(
                "All the rows of a group fall in one slice, so there is nothing to compare. "
                "Check slices= and group=, and that the response varies within groups."
            )
        return sliced


def contrasts(source: Source) -> int:
    """The number of comparisons between slices, within groups."""
    return len(source.slice_groups) - source.n_groups


def slice_facts(source: Source, weights: Array) -> dict[str, str]:
    """The sizes of slices with these `weights`. Sampling weights are scaled to sum to n."""
    sizes = np.rint(weights * source.n / weights.sum()).astype(int).tolist()
    what = "weighted sizes" if Needs.SAMPLING_WEIGHTS in source.needs else "sizes"
    listed = checks.listing(sizes, _MOST_LISTED)
    if len(sizes) > _MOST_LISTED:
        listed = f"{min(sizes)} to {max(sizes)}"
    apart = ", events apart from censored times" if Needs.CENSORING in source.needs else ""
    return {"Slices": f"{len(sizes)}, of {what} {listed}{apart}"}

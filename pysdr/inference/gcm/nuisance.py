"""The flexible basis W on which the robust test regresses both the response and each term."""

from dataclasses import dataclass

import numpy as np

from ...numerics.arrays import Array
from ...sample.sample import CROSSED, NUMERIC, PRODUCT, Sample
from .pairs import best_pairs

# W grows with the rows: a polynomial term for every 8, and a product for every 30, up to these
# limits. Our choice, by the simulated size of the test; see benchmarks/coordinate_tests.py.
_ROWS_PER_POLYNOMIAL = 8
_MAX_DEGREE = 5
_MAX_POLYNOMIALS = 1_500
_ROWS_PER_PAIR = 30
_MAX_PAIRS = 30
# One pair in so many, from the best down and up to a limit, also gets a²b, ab² and a²b².
_PAIRS_PER_RICH_PAIR = 7
_MAX_RICH_PAIRS = 2
_RICH_PRODUCTS = 3
# Past this many values W is single precision. Rounding enters the tests only as a product
# of two errors, and every sum over blocks stays double.
_DOUBLE_VALUES = 100_000


def polynomials(x: Array, out: Array) -> Array:
    """Fill `out` with Chebyshev polynomials of degree 2, 3, ... in x squashed to (-1, 1)."""
    if len(out):
        u = np.tanh(x / 2)
        twice = 2 * u
        lower: Array | float = 1.0
        for polynomial in out:
            np.multiply(twice, u, out=polynomial)
            polynomial -= lower
            lower = u
            u = polynomial
    return out


@dataclass(frozen=True, eq=False)
class Nuisance:
    """W holds a constant, the rows of `variables`, polynomials of the `smooth` ones, and products.

    `variables` (variables, rows) starts with the predictor columns, standardised. Indicators of
    the groups and of each level of each factor follow. `sources` (variables,) gives a
    predictor column that each comes from, or -1. `interacting` are those variables whose
    products with others do not depend on how a factor is coded.
    """

    variables: Array
    linear: int
    sources: Array
    discrete: Array
    smooth: Array
    degree: int
    interacting: Array
    pairs: Array

    @classmethod
    def of(cls, sample: Sample, score: Array) -> Nuisance:
        """The response's `score` chooses which products are worth having."""
        p = sample.p
        roles = sample.roles
        groups = _group_indicators(sample)
        level_sources, levels = _level_indicators(sample)
        variables, discrete = _standardised(sample, [*groups, *levels])
        sources = np.r_[np.arange(p), [-1] * len(groups), level_sources].astype(int)
        linear = p + len(groups)

        numeric = np.isin(roles, (NUMERIC, CROSSED))
        smooth = np.flatnonzero(numeric & ~discrete[:p])
        columns_in_role = np.bincount(roles - PRODUCT)[roles - PRODUCT]
        lone_dummy = (roles >= 0) & (columns_in_role == 1)
        interacting = np.r_[np.flatnonzero(numeric | lone_dummy), np.arange(p, len(variables))]

        affordable = min(sample.n // (_ROWS_PER_POLYNOMIAL * p), _MAX_POLYNOMIALS // p)
        degree = int(np.clip(affordable, 1, _MAX_DEGREE))
        most_pairs = min(sample.n // _ROWS_PER_PAIR, _MAX_PAIRS)
        pairs = best_pairs(variables, interacting, sources, score, sample.counts, most_pairs)
        return cls(variables, linear, sources, discrete, smooth, degree, interacting, pairs)

    @property
    def rich(self) -> int:
        """How many of the best pairs also get products of higher order."""
        return min(len(self.pairs) // _PAIRS_PER_RICH_PAIR, _MAX_RICH_PAIRS)

    @property
    def size(self) -> int:
        n_polynomials = len(self.smooth) * (self.degree - 1)
        return 1 + self.linear + n_polynomials + len(self.pairs) + _RICH_PRODUCTS * self.rich

    def __call__(self, rows: slice) -> Array:
        """W for these rows, as (size, rows). Each part is written in place."""
        variables = self.variables[:, rows]
        n = variables.shape[1]
        w = np.empty((self.size, n), variables.dtype)
        sizes = [1, self.linear, len(self.smooth) * (self.degree - 1), len(self.pairs)]
        constant, linear, powers, products, rich_products = np.split(w, np.cumsum(sizes))
        constant[:] = 1
        linear[:] = variables[: self.linear]
        polynomials(variables[self.smooth], powers.reshape(self.degree - 1, len(self.smooth), n))
        np.multiply(variables[self.pairs[:, 0]], variables[self.pairs[:, 1]], out=products)
        a, b = np.tanh(variables[self.pairs[: self.rich].T] / 2)
        rich_products[:] = np.concatenate([a * a * b, a * b * b, a * a * b * b])
        return w

    def involves(self, columns: Array) -> tuple[Array, Array]:
        """Mark the rows of W, and the interacting variables, that use any of these columns."""
        uses = np.isin(self.sources, columns)
        in_powers = np.tile(uses[self.smooth], self.degree - 1)
        in_products = uses[self.pairs[:, 0]] | uses[self.pairs[:, 1]]
        in_rich_products = np.tile(in_products[: self.rich], _RICH_PRODUCTS)
        in_w = np.r_[False, uses[: self.linear], in_powers, in_products, in_rich_products]
        return in_w, uses[self.interacting]


def _group_indicators(sample: Sample) -> list[Array]:
    if sample.groups is None or sample.n_groups == 1:
        return []
    return [sample.groups == g for g in range(sample.n_groups)]


def _level_indicators(sample: Sample) -> tuple[list[int], list[Array]]:
    """For every level of each factor of three or more: one of its columns, and the indicator."""
    roles = sample.roles
    sources = []
    indicators = []
    for role in np.unique(roles[roles >= 0]):
        own = np.flatnonzero(roles == role).tolist()
        if len(own) > 1:
            # A mix by cosines gives each level a value of its own, whatever the contrasts.
            code = sum(np.cos(j) * np.asarray(sample.columns[j], float) for j in own)
            for level in np.unique(code):
                sources.append(own[0])
                indicators.append(code == level)
    return sources, indicators


def _standardised(sample: Sample, indicators: list[Array]) -> tuple[Array, Array]:
    """The predictors and the `indicators`, with mean 0 and variance 1; and which are discrete."""
    p = sample.p
    dtype = np.float32 if len(sample) * p > _DOUBLE_VALUES else np.float64
    variables = np.empty((p + len(indicators), len(sample)), dtype)
    discrete = np.ones(len(variables), bool)
    counts = sample.counts
    for j, column in enumerate([*sample.columns, *indicators]):
        x = np.array(column, float)
        if j < p and sample.roles[j] < 0:
            discrete[j] = _scale_robustly(x, sample.weights, sample.roles[j] == NUMERIC)
        x -= x @ counts / sample.n
        variables[j] = x / np.sqrt((x * x) @ counts / sample.n)
    return variables, discrete


def _scale_robustly(x: Array, weights: Array | None, compress: bool) -> bool:
    """Centre `x` on its median and divide by its interdecile range, in place, and if `compress`
    take its asinh. Say if it is binary."""
    if weights is None:
        ordered = np.sort(x)
        n = len(x)
    else:
        order = np.argsort(x)
        ordered = x[order]
        n = int(weights.sum())
    # Taking ranks from both ends makes the result of -x exactly minus that of x.
    ranks = np.array([n // 10, (n - 1) // 2, n // 2, n - 1 - n // 10])
    if weights is not None:
        ranks = np.searchsorted(np.cumsum(weights[order]), ranks, side="right")
    low, below, above, high = ordered[ranks]
    x -= (below + above) / 2
    # With no range, a tenth or so of the rows hold all of the mean distance from the median.
    x /= (high - low) or 10 * np.average(np.abs(x), weights=weights)
    if compress:
        np.arcsinh(x, out=x)
    second_value = ordered[np.searchsorted(ordered, ordered[0], side="right")]
    return bool(second_value == ordered[-1])

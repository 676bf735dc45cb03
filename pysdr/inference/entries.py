"""The test that y is independent of some entries of a matrix, given all its other entries.

The tested entries are regressed on the others. Their residuals, and the sizes of those, are then
tested for covariance with what a folded fit to the other entries leaves of y. Nothing but those
residuals depends on the tested entries, so the search for the folded fit costs no level.
docs/folding.md gives the recipe and its limits.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import betaincc

from ..methods.folding import Criterion
from ..methods.inverse.sliced import DR, SIR
from ..methods.protocols import Columns
from ..numerics.arrays import Array
from ..numerics.linalg import ALIASED, LEAST_RESIDUAL_SHARE, inverse_root, whitener
from ..numerics.simes import simes
from ..progress import track
from ..sample.moments import Moments
from ..sample.sample import Sample
from ..sample.scores import response_scores
from .gcm.nuisance import polynomials

# All are our choices, by simulated size and power; see benchmarks/folding.py.
# The test needs this many more rows than entries.
SPARE_ROWS = 40
# The indices come from so many slices, with entries winsorised at so many standard deviations.
_SLICES = 5
_WINSORISED_SDS = 2.0
# Each index gets so many Chebyshev polynomials. With the indices' products, they take at most this
# share of the residual degrees of freedom.
_POLYNOMIALS = 4
_MOST_POLYNOMIAL_SHARE = 0.25
# Rows are weighted as if they came from a multivariate t with these degrees of freedom.
_T_DEGREES = 5

# A smaller share of a scale is rounding; and a floor on divisors and on p-values.
_NEGLIGIBLE = 1e-12
_TINY = 1e-300


def entry_test(
    rows: Sample, varying: Array, hypotheses: Sequence[Array], d: tuple[int, int]
) -> Columns:
    """`rows` holds every entry. `varying` and each hypothesis are masks (rows, columns).

    `statistic` is -2 log of the p-value.
    """
    scores, degrees = response_scores(rows)
    mean, sd = rows.location
    centred = rows.x - mean
    winsorised = np.clip(centred, -_WINSORISED_SDS * sd, _WINSORISED_SDS * sd)
    moments = replace(rows.with_x(winsorised), slices=None).sliced(_SLICES).moments
    pvalues = []
    for tested in track(hypotheses, "Testing"):
        others = varying & ~tested
        indices, basis = _folded_fit(centred, moments, others, d)
        pvalues.append(
            _pvalue(
                centred[:, tested.ravel()],
                centred[:, others.ravel()],
                indices,
                basis,
                scores[degrees <= 2].T,
                first_degree=int((degrees == 1).sum()),
            )
        )
    return {"statistic": -2 * np.log(np.maximum(pvalues, _TINY)) + 0.0, "pvalue": pvalues}


def _folded_fit(
    centred: Array, moments: Moments, others: Array, d: tuple[int, int]
) -> tuple[Array, Array]:
    """From the `others` alone: the standardised entries of a'Xb by folded SIR and DR, and a basis.

    The basis has polynomials of those indices, and last the derivatives, in a and in b, of a
    quadratic in DR's leading index. With them a regression corrects that index, to first order.
    """
    if not others.any():
        return centred[:, :0], centred[:, :0]
    matrices = centred.reshape(-1, *others.shape) * others
    by_sir, by_dr = (
        Criterion.of(moments, method.kernel, others, others).rough_maximum(d)
        for method in (SIR(), DR())
    )
    indices = matrices.reshape(len(matrices), -1) @ np.hstack([by_dr.basis, by_sir.basis])
    indices = _standardised(indices)
    sides = np.hstack([matrices @ by_dr.right[:, 0], by_dr.left[:, 0] @ matrices])
    derivatives = np.tanh(indices[:, :1] / 2) * _standardised(sides)
    return indices, np.hstack([_index_basis(indices), derivatives])


def _standardised(columns: Array) -> Array:
    """Those that vary, with unit variance."""
    sd = columns.std(axis=0)
    varying = sd > _NEGLIGIBLE * sd.max()
    return columns[:, varying] / sd[varying]


def _pvalue(
    tested: Array, others: Array, indices: Array, basis: Array, scores: Array, first_degree: int
) -> float:
    """Simes's combination of the tests. The scores start with so many of the `first_degree`."""
    n, count = others.shape
    z = others @ whitener(others.T @ others / n)
    squared_distances = np.vecdot(z, z)[:, None]
    weights = np.sqrt((_T_DEGREES + count) / (_T_DEGREES + squared_distances))
    spare_rows = n - count - tested.shape[1]
    basis = basis[:, : int(_MOST_POLYNOMIAL_SHARE * spare_rows)]
    nuisance = _orthonormal(
        np.hstack([weights, weights * z, np.ones((n, 1)), weights**2, weights * basis])
    )
    leverage = np.vecdot(nuisance, nuisance)[:, None]
    inflation = np.maximum(1 - leverage, LEAST_RESIDUAL_SHARE) ** -0.5

    def residuals(values: Array) -> Array:
        return values - nuisance @ (nuisance.T @ values)

    means = _whitened(residuals(weights * tested / tested.std(axis=0)))
    sizes = _whitened(residuals(np.abs(means * inflation)))
    errors = residuals(weights * scores)
    products = (errors[:, :first_degree, None] * np.tanh(indices / 2)[:, None]).reshape(n, -1)
    pairs = [(means, f) for f in np.hstack([errors, residuals(products)]).T]
    pairs += [(sizes, f) for f in errors.T]
    df = n - nuisance.shape[1]
    return simes(np.array([_uncorrelated(u, f, inflation, df) for u, f in pairs]))


def _index_basis(indices: Array) -> Array:
    """Bounded polynomials of each index, the lowest degrees first, and products of two indices."""
    bounded = np.tanh(indices / 2)
    first, second = np.triu_indices(indices.shape[1], 1)
    higher = polynomials(indices, np.empty((_POLYNOMIALS, *indices.shape)))
    return np.hstack([bounded, higher[0], bounded[:, first] * bounded[:, second], *higher[1:]])


def _orthonormal(columns: Array) -> Array:
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > ALIASED * values[-1]
    return columns @ (vectors[:, kept] / np.sqrt(values[kept]))


def _whitened(residuals: Array) -> Array:
    """Uncorrelated, with unit mean squares, and each as near as it can be to its own column."""
    return residuals @ inverse_root(residuals.T @ residuals / len(residuals), _NEGLIGIBLE)


def _uncorrelated(u: Array, f: Array, inflation: Array, df: int) -> float:
    """The p-value of the covariance of whitened residuals u (n, s) with the residual f (n,).

    It is the larger of two: that of the F test, which is exact for normal entries, and that with
    the sandwich variance (HC2), which allows the spread of u to change with the other entries.
    """
    n, count = u.shape
    total = f @ u
    terms = u * f[:, None] * inflation
    r_squared = total @ total / (n * (f @ f) + _TINY)
    sandwich = total @ np.linalg.pinv(terms.T @ terms, hermitian=True) @ total / df
    # Under the null, R² has a beta distribution.
    smaller = np.clip(min(r_squared, sandwich), 0, 1)
    return betaincc(count / 2, (df - count) / 2, smaller)

"""What the compiled loops share. Importing this imports numba, so methods do it on first use."""

from numba import njit

compiled = njit(
    cache=True, fastmath={"reassoc", "contract", "arcp", "nsz", "nnan"}, error_model="numpy"
)


@compiled
def gaussian(square: float) -> float:
    """exp(-square / 2) to within 1e-11, by a polynomial and squarings, which vectorise."""
    u = min(square, 80.0) * (-1 / 128)
    rest = 1 / 24 + u * (1 / 120 + u * (1 / 720 + u * (1 / 5040)))
    u = 1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u * rest)))
    for _ in range(6):
        u *= u
    return u

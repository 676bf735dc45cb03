import numpy as np
import pytest
from numpy.testing import assert_allclose

from pysdr.inference.loadings import _highest, loading_bounds


@pytest.mark.parametrize("scale", [[0.05, 0.05, 0.05], [0.02, 0.05, 1], [0.3, 0.01, 3]])
@pytest.mark.parametrize("centre", [[0.8, 0.6, 0], [0.5, -0.1, 0.86], [1, 0.01, 0.02]])
def test_the_profile_equals_a_search_of_the_ellipsoid(centre, scale):
    rng = np.random.default_rng(0)
    _, lengths, axes = np.linalg.svd((np.eye(3) + 0.3 * rng.standard_normal((3, 3))) * scale)
    u = rng.standard_normal((200_000, 3))
    b = centre + u / np.linalg.norm(u, axis=1, keepdims=True) @ (lengths[:, None] * axes)
    b /= np.linalg.norm(b, axis=1, keepdims=True)
    both_ways = np.vstack([np.eye(3), -np.eye(3)])
    found = _highest(np.array(centre), lengths[:, None] * axes / 2, both_ways, np.full(6, 2.0))
    assert_allclose(found, np.r_[b.max(axis=0), -b.min(axis=0)], atol=0.01)


@pytest.mark.parametrize("sd", [0.05, 0.2])
def test_round_errors_give_a_cone_and_an_allowance_for_shrinkage(sd):
    centre = np.array([0.8, -0.36, 0.48, 0])
    is_outer = np.array([centre < 0, centre >= 0])
    radius = 2 * sd * (1 + is_outer * 0.25 * sd**2 / (sd**2 + 0.25))
    angles = np.arccos(centre) + np.arcsin(radius) * np.array([[1], [-1]])
    # Of the three dimensions across the direction, the cone has allowed for one.
    outward = centre * (np.sqrt(1 + 2 * sd**2) - 1)
    expected = np.cos(angles) + np.sort([outward, 0 * outward], axis=0)
    assert_allclose(loading_bounds(centre, sd * np.eye(4), 2), expected.clip(-1, 1), atol=1e-5)


def test_no_bound_passes_one():
    assert loading_bounds(np.array([-0.8, 0.6, 0]), np.eye(3), 2)[0, 0] == -1
    assert loading_bounds(np.array([-0.8, 0.6, 0]), np.eye(3), 2)[1, 1] == 1


def test_an_element_without_error_moves_with_the_length_of_the_others():
    def unit(first):
        return np.array([first, 0.8]) / np.hypot(first, 0.8)

    wider = 0.2 * (1 + 0.25 * 0.01 / 0.26)
    expected = [[unit(0.4)[0], unit(0.8)[1]], [unit(0.6 + wider)[0], unit(0.6 - wider)[1]]]
    assert_allclose(loading_bounds(np.array([0.6, 0.8]), np.array([[0.1, 0]]), 2), expected)

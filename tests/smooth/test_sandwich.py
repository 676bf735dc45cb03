"""The one-step jackknife, against explicit deletions."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from smooth.literal import DESIGNS, Dense, fitted

from pysdr.smooth.optimiser import maximised
from pysdr.smooth.sandwich import _lacking
from pysdr.smooth.state import State


def without_each_unit(dense):
    """HC3 or CR3: the Newton step by the information of the other units."""
    others = [dense.hessian - dense.products(dense.x, dense.x, one) for one in dense.shares]
    return np.linalg.solve(others, dense.gradients[..., None])[..., 0].T


@pytest.mark.parametrize("design", ["rows", "frequencies", "sampling"])
def test_with_one_function_a_rows_step_is_exactly_that_of_hc3(design):
    fit = fitted("event", design)
    assert_allclose(fit.sandwich.unit_steps(), without_each_unit(Dense(fit)), atol=1e-6)
    assert_allclose(fit.sandwich.steps_of(fit.state.at), fit.sandwich.unit_steps())


@pytest.mark.parametrize("left", ["y", "event", "band"])
def test_a_clusters_step_is_near_that_of_cr3(left):
    fit = fitted(left, "clusters")
    dense = Dense(fit)
    root = np.linalg.cholesky(dense.hessian).T
    exact = without_each_unit(dense)
    uncorrected = np.linalg.solve(dense.hessian, dense.gradients.T)
    errors = [
        np.linalg.norm(root @ (one - exact)) for one in (fit.sandwich.unit_steps(), uncorrected)
    ]
    # One leverage stands for the cluster's whole hat matrix, and does most of its work.
    assert errors[0] < 0.4 * errors[1]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("power", [0.5, 1])
def test_scores_are_restored_by_their_units_leverage(design, power):
    fit = fitted("y", design)
    found = fit.state.at.score + fit.sandwich.restored_score(power)
    assert_allclose(found.T, Dense(fit).restored(power), atol=1e-6)


def test_the_steps_are_near_those_of_refitting_without_each_cluster():
    fit = fitted("event", "clusters")
    data = fit.stages[-1]
    whole = maximised(fit.state, data, 1e-8, learn=False)
    covariate = whole.model.smooths[0].linear - 1
    changes = []
    for unit in range(30):
        weights = data.resident.weights * (data.resident.units != unit)
        rest = replace(data, resident=replace(data.resident, weights=weights + 1e-12))
        refitted = maximised(State.of(whole.model, rest), rest, 1e-6, learn=False)
        changes.append((whole.model.parameters - refitted.model.parameters)[covariate])
    steps = replace(fit.sandwich, state=whole).unit_steps()[covariate]
    assert np.linalg.norm(steps - changes) < 0.15 * np.linalg.norm(changes)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("left", ["y", "event"])
def test_the_covariance_is_the_jackknifes_with_the_penaltys_share_and_a_floor(left, design):
    fit = fitted(left, design)
    dense = Dense(fit)
    inverse = np.linalg.inv(dense.hessian)
    steps = dense.shares @ np.einsum("nfk,nf->nk", dense.x, dense.restored(1)) @ inverse
    expected = (steps.T * dense.copies) @ steps + inverse @ dense.penalty @ inverse
    for own in (fit.model.tangent, fit.model.covariate_blocks(1)[0]):
        expected[own, own] += _lacking(expected[own, own], inverse[own, own])
    errors = fit.sandwich.errors
    assert_allclose(errors.T @ errors, expected, atol=1e-6)
    errors = fit.sandwich.tangent_errors
    assert_allclose(errors.T @ errors, expected[fit.model.tangent, fit.model.tangent], atol=1e-8)
    assert fit.state.effective_df == pytest.approx(np.trace(inverse @ dense.information))


def test_the_floor_raises_only_the_variances_that_are_below_it():
    a, b = np.random.default_rng(0).standard_normal((2, 4, 6))
    covariance, least = a @ a.T, b @ b.T
    ratios = eigh(covariance, least, eigvals_only=True)
    assert ratios[0] < 0.7 < ratios[-1]
    raised = eigh(covariance + _lacking(covariance, least), least, eigvals_only=True)
    assert_allclose(raised, np.maximum(ratios, 0.7))


@pytest.mark.parametrize("design", DESIGNS)
def test_restricted_likelihood_adds_the_hat_matrixs_diagonal_to_the_scales_score(design):
    fit = fitted("location", design)
    dense = Dense(fit)
    # What each row's information says of its location, with all else held to suit it.
    x = np.einsum("nf,nfk->nk", dense.w[:, 0], dense.x) / np.sqrt(dense.w[:, 0, :1])
    hat = (x @ np.linalg.inv(dense.hessian) @ x.T).diagonal()
    assert_allclose(fit.state.reml_scores[1], hat, atol=1e-6)
    assert not np.delete(fit.state.reml_scores, 1, axis=0).any()


@pytest.mark.parametrize("design", ["rows", "clusters"])
def test_the_fit_ends_where_its_equations_and_those_of_the_smoothing_hold(design):
    fit = fitted("bent", design)
    state = maximised(fit.state, fit.stages[-1], 1e-7, 300)
    model, dense = state.model, Dense(replace(fit, state=state))
    inverse = np.linalg.inv(dense.hessian)
    spline = model.smoothed_blocks[0]
    df = (inverse @ dense.information).diagonal()[spline].sum()
    cost = 1.4 * np.ravel(model.design_effects)[0]
    roughness = np.sum(model.parameters[spline] ** 2)
    assert model.precisions.smoothing[0] == pytest.approx(cost * df / roughness, rel=0.01)
    gradient = dense.gradients.sum(axis=0) - state.penalty.gradient
    scale = model.blocks[1]
    gradient[scale] += (state.reml_scores[1] * dense.rows.weights) @ dense.x[:, 1, scale]
    assert gradient @ inverse @ gradient < 1e-4

"""The safe state weights nearest to the given ones. Nothing here is trusted: the engine judges the answer.

TD's matrix A and the Gram matrix C are linear in the weights d. So the d that minimises the divergence
KL(given ‖ d), subject to (A + Aᵀ)/2 ⪰ margin·C, solves a semidefinite program. On-policy weights have a margin
of 1 − γ. A margin also bounds the fixed point's error, which stability alone does not.
"""

import warnings
from importlib.util import find_spec

import numpy as np
from scipy import linalg

from grl_impl.numerics.matrices import Array, multiply
from grl_impl.problems.updates import Updates
from grl_impl.stability.repairs.tables import rounded, whitening
from grl_impl.stability.weightings.terms import StateTerms
from grl_impl.system.extras import how_to_install

MOST_STATES, MOST_FEATURES = 1000, 500
UNDISCOUNTED_MARGIN = 1e-3
# A solver's work grows as the sixth power of the matrix's size, so it sees only the least stable directions.
FIRST_DIRECTIONS, ADDED_DIRECTIONS, ROUNDS = 12, 4, 5
WEIGHT_DIGITS = 6
LEAST_NEW_WEIGHT = 1e-7  # below this, weight on a state that had none is the solver's noise


def obstacle(updates: Updates) -> str | None:
    """Why the program cannot be tried."""
    if updates.problem.n_states > MOST_STATES or updates.problem.n_features > MOST_FEATURES:
        return (
            f"the nearest safe state weights are sought for at most {MOST_STATES} states and {MOST_FEATURES} features"
        )
    if not (find_spec("cvxpy") and find_spec("clarabel")):
        return f"for the nearest safe state weights too, {how_to_install('sdp')}"
    return None


def nearest_safe_weights(updates: Updates) -> Array | None:
    """One for each state, or None if the solver finds none."""
    terms = StateTerms.of(updates, within=updates.states_reached(updates.target.support))
    given = updates.state_weights.mid[terms.states]
    basis = whitening(terms.features, terms.on_rows(given + 1 / len(given)))
    features, differences = multiply(terms.features, basis), multiply(terms.differences, basis)
    margin = float(1 - updates.problem.discount) / 2 or UNDISCOUNTED_MARGIN
    weights, directions = given, np.zeros((basis.shape[1], 0))
    for count in (FIRST_DIRECTIONS, *[ADDED_DIRECTIONS] * (ROUNDS - 1)):
        matrix = multiply(features.T * terms.on_rows(weights), differences - margin / 2 * features)
        values, vectors = linalg.eigh(matrix + matrix.T)
        if directions.shape[1] == len(values) or (directions.size and values[0] > 0):
            break
        directions = linalg.orth(np.column_stack([directions, vectors[:, :count]]))
        left, right = multiply(features, directions), multiply(differences - margin * features, directions)
        outer = left[:, :, None] * right[:, None, :]
        if (solution := _solve(given, terms.on_states(outer + outer.transpose(0, 2, 1)))) is None:
            return None
        weights = solution
    return terms.spread(rounded(np.where((given > 0) | (weights > LEAST_NEW_WEIGHT), weights, 0), WEIGHT_DIGITS))


def _solve(given: Array, matrices: Array) -> Array | None:
    """The nearest weights under which the sum of the states' matrices is semidefinite."""
    import cvxpy

    count, size, _ = matrices.shape
    scaled, weighted = cvxpy.Variable(count, nonneg=True), np.flatnonzero(given)
    units = given + 1 / count  # so that the unknowns are near 1
    total = cvxpy.reshape((matrices.reshape(count, -1).T * units) @ scaled, (size, size), order="C")
    closeness = cvxpy.Maximize(given[weighted] @ cvxpy.log(scaled[weighted]))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # an inexact answer is still worth judging
        try:
            cvxpy.Problem(closeness, [units @ scaled == 1, total >> 0]).solve(solver=cvxpy.CLARABEL, max_iter=50)
        except cvxpy.SolverError:
            return None
    return None if scaled.value is None else np.asarray(np.maximum(scaled.value, 0) * units)

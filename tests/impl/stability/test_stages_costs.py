"""Work and memory that a stage must not spend. Calls and bytes are counted, and nothing is timed."""

import tracemalloc
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from flint import fmpq_mat
from scipy import sparse

from grl_impl.numerics.definite import has_cholesky_factor
from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.rationals import Numbers
from grl_impl.stability import eigenpair, engine, exact, null_space, structure
from grl_impl.stability.search import Mode
from tests.impl.stability.test_stages import within
from tests.impl.stability.test_stages_margins import spy_on, too_costly


def peak_bytes(function, *arguments):
    function(*arguments)  # whatever it imports or compiles is not counted
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def beyond_exact_arithmetic(mid, accuracy=0):
    system = too_costly(1, size=len(mid))
    system.matrix = Enclosure.of(mid, accuracy)
    return system


def test_cholesky_works_within_the_lower_triangle():
    matrix = np.asfortranarray(np.eye(200) * 1e6 + np.triu(np.ones((200, 200)), 1))
    upper = np.triu(matrix, 1)
    assert peak_bytes(has_cholesky_factor, matrix) < matrix.nbytes / 2
    assert np.array_equal(np.triu(matrix, 1), upper)


def test_a_complex_mode_makes_no_complex_copy_of_the_matrix():
    matrix = Enclosure.of(np.ones((200, 200)))
    assert peak_bytes(eigenpair._Pair.along, matrix, np.full(200, 1 + 1j)) < matrix.mid.nbytes / 2


@pytest.mark.parametrize("value", [0, 1e-3, 10])
def test_a_mode_that_does_not_grow_costs_no_factorisation(value, monkeypatch):
    spies = [spy_on(eigenpair, name, monkeypatch) for name in ("lower_gram", "inverse")]
    assert eigenpair.prove_by_eigenpair(within(np.diag([value, 1])), Mode(np.array([1.0, 0]))) is None
    assert not any(spy.called for spy in spies)


def test_an_eigenvalue_whose_square_drowns_in_a_large_matrix_goes_straight_to_the_inverse(monkeypatch):
    gram, direction = spy_on(eigenpair, "lower_gram", monkeypatch), np.full(100, 0.1)
    matrix = np.eye(100) - (1 + 1e-7) * np.outer(direction, direction)
    assert eigenpair.prove_by_eigenpair(within(matrix), Mode(direction)).verdict == "diverges"
    assert not gram.called


@pytest.mark.parametrize("scale", [2.0**-60, 1, 2.0**60])
def test_a_plain_instability_beside_a_zero_eigenvalue_does_not_wait_for_the_full_budget(scale):
    system = beyond_exact_arithmetic(np.diag([1, 0, -1e-4]) * scale)
    assert engine.decide(system, 30).verdict == "diverges"
    assert all(call.args[0] < 30 for call in system.exact.call_args_list)


def test_the_first_shift_that_proves_divergence_is_the_last(monkeypatch):
    tried = spy_on(engine, "_shifted", monkeypatch)
    decision = engine.decide(beyond_exact_arithmetic(np.diag([1, -1e-11])), 1)
    assert decision.verdict == "diverges"
    assert sum(call.args[1] < 1e-11 for call in tried.call_args_list) == 1


def test_no_shift_is_searched_for_if_the_error_has_no_bound(monkeypatch):
    tried = spy_on(engine, "_shifted", monkeypatch)
    decision = engine.decide(beyond_exact_arithmetic(np.ones((2, 2)), np.inf), 1)
    assert (decision.verdict, decision.growth_bound) == ("undecided", None) and tried.call_count <= 1


def test_routh_runs_once_on_a_matrix_with_no_mirrored_eigenvalues(monkeypatch):
    routh = spy_on(exact, "has_only_right_roots", monkeypatch)
    assert exact.decide_exactly(fmpq_mat([[1, 0], [0, -2]]), fmpq_mat(2, 1), "flow", 1).finding == "unstable"
    assert routh.call_count == 1


def test_whole_null_vectors_leave_the_budget_unspent(monkeypatch):
    priced = spy_on(null_space, "afford", monkeypatch)
    assert null_space.null_vectors(Numbers(np.array([[1.0, 2, 3], [1, 0, 1]])), 30).shape[0] == 1
    assert not priced.called


def test_the_null_vectors_of_one_block_are_not_read_as_rationals(monkeypatch):
    monkeypatch.setattr(Numbers, "rows", rows := Mock(return_value=[]))
    assert null_space.side_by_side([Numbers(np.array([[1.0, -1]]))], 2).shape == (1, 2) and not rows.called


def test_null_vectors_are_checked_on_many_rows_at_a_time(monkeypatch):
    products = spy_on(null_space, "multiply", monkeypatch)
    assert null_space._annihilated(Numbers(np.ones((1000, 2))), np.array([[1.0, -1]]), 0).all()
    assert products.call_count == 1


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_the_search_for_dependence_holds_one_gram_matrix(storage):
    rows = storage(np.eye(400) + np.eye(400, k=1))
    assert peak_bytes(null_space._guess, rows) < 1.5 * 8 * 400**2


@pytest.mark.parametrize("states", [2**14, 20_001])
def test_two_tilings_are_told_from_an_aggregation_with_no_pass_over_the_table(states):
    table = np.tile([1.0, 0, 0, 1], (states, 1))
    updates = SimpleNamespace(features=Numbers(table), feature_matrix=table)
    assert not structure.is_aggregation(updates)
    assert peak_bytes(structure.is_aggregation, updates) < table.nbytes / 20

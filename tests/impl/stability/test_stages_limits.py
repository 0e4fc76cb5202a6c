"""How far the stages reach: the documented limits from both sides, and the hard inputs that lie within them."""

from fractions import Fraction
from math import prod

import numpy as np
import pytest
from flint import fmpq, fmpq_mat, fmpq_poly
from scipy import sparse

import grl_impl as grl
from grl_impl.learners.stored import Stored
from grl_impl.numerics.budget import OverBudget
from grl_impl.numerics.definite import factoring_error, proves_symmetric_part_definite
from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.matrices import densified
from grl_impl.numerics.rationals import Numbers
from grl_impl.stability import engine, exact, null_space
from grl_impl.stability.expected import ExpectedSystem
from grl_spec.checker.verify import MOST_ROWS
from tests.impl.stability.test_stages import FloatsOnly, loop
from tests.impl.stability.test_stages_null_space import has_core


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("size", [1, 100, engine.MOST_FEATURES])
def test_the_allowance_for_cholesky_covers_its_derivation_to_second_order(size, is_complex):
    """kγ/(1 − γ) + 2u, in fractions. The denominator outweighs the slack only at the largest sizes."""
    unit = Fraction(1, 2**53)
    first_order = (3 if is_complex else 1) * (size + 4) * unit
    gamma = first_order / (1 - first_order)
    assert factoring_error(size, is_complex) >= size * gamma / (1 - gamma) + 2 * unit


def test_ten_thousand_weights_are_decided_and_more_are_told_the_limit():
    unstable = Enclosure.of(-np.eye(2))
    assert engine.decide(FloatsOnly(unstable, 10_000), 1).verdict == "diverges"
    refused = engine.decide(FloatsOnly(unstable, 10_001), 1)
    assert refused.verdict == "undecided" and "limit is 10000 weights" in refused.detail


def growth_bound(mid, accuracy=0):
    return engine.decide(FloatsOnly(Enclosure.of(mid, accuracy), len(mid)), 1).growth_bound


@pytest.mark.parametrize("accuracy", np.geomspace(1e-6, 1e-5, 12).tolist(), ids="{:.1e}".format)
def test_the_bound_on_growth_is_within_a_factor_of_four_of_the_truth(accuracy):
    """One corner of the enclosure has the eigenvalue −2·accuracy."""
    assert 1 <= growth_bound(np.ones((2, 2)), accuracy) / (2 * accuracy) < 4.01


@pytest.mark.parametrize("accuracy", np.geomspace(1e-6, 1e-5, 5).tolist(), ids="{:.1e}".format)
def test_the_bound_on_growth_is_rounded_up_in_words(accuracy):
    decision = engine.decide(FloatsOnly(Enclosure.of(np.ones((2, 2)), accuracy), 2), 1)
    stated = float(decision.detail.partition("below −")[2].partition(",")[0])
    assert 1 <= stated / decision.growth_bound <= 1.1


def test_growth_is_bounded_if_the_errors_of_many_weights_add_up():
    assert 0.45 * 32 <= growth_bound(np.ones((32, 32)), 0.45) < np.inf


def test_growth_is_bounded_if_a_jordan_block_magnifies_the_error():
    """The matrix is nilpotent, and an error e in its entries moves the eigenvalues by about √e."""
    assert np.sqrt(1e-8) <= growth_bound(np.array([[1.0, 1], [-1, -1]]), 1e-8) < 1


def test_the_disc_is_mapped_to_the_half_plane_root_by_root():
    roots = [fmpq(-3), fmpq(1, 2), fmpq(2), fmpq(5)]
    mapped = exact._disc_to_half_plane(prod(fmpq_poly([-root, 1]) for root in roots))
    assert mapped.degree() == 3 and not any(mapped(root / (2 - root)) for root in roots if root != 2)


def test_a_root_at_zero_is_not_right_of_the_axis():
    assert exact.has_only_right_roots(fmpq_poly([-1, 1])) and not exact.has_only_right_roots(fmpq_poly([0, -1, 1]))


def test_every_dependence_among_many_features_is_found():
    generator = np.random.default_rng(0)
    independent = generator.integers(-9, 10, (600, 150)).astype(float)
    rows = np.hstack([independent, independent[:, :50] + independent[:, 50:100] - independent[:, 100:]])
    found = densified(null_space.null_vectors(Numbers(rows), 0).floats)
    assert np.linalg.matrix_rank(found) == 50 and not (rows @ found.T).any()


@pytest.mark.parametrize("power", range(24, 53, 4))
def test_a_one_lost_between_huge_entries_does_not_make_a_vector_null(power):
    """The entries sum to 1, but the larger ones sum to 0 in floating point."""
    huge = np.full(4096, 2.0**power)
    guess = np.concatenate([huge, [1], -huge])[None]
    rows = Numbers(sparse.csr_array(np.full(guess.shape, 0.1)))
    assert not null_space._annihilated(rows, null_space._as_integers(guess), 30).any()


def test_the_core_leaves_out_a_feature_that_is_never_on():
    matrix, vectors = Enclosure.of(np.diag([1, 1e-12, 0])), Numbers(np.array([[0.0, 0, 1]]))
    assert proves_symmetric_part_definite(null_space.core_of(matrix, vectors).densified())


def test_a_diagonal_of_just_eight_orders_is_not_graded():
    assert not null_space.is_graded(Enclosure.of(np.diag([1, 1e-8])))


def standing_still(states):
    """The first two features are equal, and the last state is all but never updated."""
    features, weights = np.tile([1.0, 1, 0], (states, 1)), np.ones(states)
    features[-1], weights[-1] = [0, 0, 1], 1e-20
    stays = [sparse.eye_array(states, format="csr")]
    return grl.Problem(
        transitions=stays, discount=0.9, features=features, state_weights=weights, target_policy="uniform"
    )


def test_a_proof_that_the_checker_cannot_follow_is_used_only_past_its_limit():
    assert not has_core(standing_still(MOST_ROWS), grl.TD())
    assert has_core(standing_still(MOST_ROWS + 1), grl.TD())


def test_a_small_budget_pays_for_a_small_problem():
    matrix, _ = ExpectedSystem(loop(0.5, 1, state_weights=[0, 1]), grl.TD(), 0.01).exact(0.01)
    assert matrix == fmpq_mat([[3]])  # 2·(2 − γ·1)


def test_a_stored_system_is_not_charged_for_the_size_of_its_problem():
    problem, rotation = standing_still(2000), fmpq_mat([[0, 1], [-1, 0]])
    stored = Stored(label="a rotation", matrix=rotation, offset=fmpq_mat(2, 1), notes=(), is_weights=False)
    assert ExpectedSystem(problem, stored, 0.1).exact(0.1)[0] == rotation
    with pytest.raises(OverBudget, match="the exact chain"):
        ExpectedSystem(problem, grl.TD(), 0.1).exact(0.1)


def test_the_obstacle_is_why_the_matrix_cannot_be_formed():
    problem, unaffordable = loop(0.5, 1), Stored.unaffordable("a rule", OverBudget("it has too many cases"))
    assert ExpectedSystem(problem, unaffordable, 1).obstacle == "it has too many cases"
    assert ExpectedSystem(problem, grl.TD(), 1).obstacle is None

"""Each way of solving with a large sparse chain, against dense elimination and against rationals."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from grl_impl.numerics import dissection, sparse_solver, transient
from grl_impl.numerics.budget import OverBudget
from grl_impl.numerics.elimination import Elimination
from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.fronts import SparseElimination
from grl_impl.numerics.series import Series
from grl_impl.numerics.sparse_solver import SparseSolver
from grl_impl.numerics.transient import Bounds, expected_visits


def weighted(pattern, seed=0):
    """A chain on these edges, with no loops, and its exits, which are a few and small."""
    random = np.random.default_rng(seed)
    moves = sparse.csr_array(pattern - sparse.diags_array(pattern.diagonal()))
    moves.data = random.uniform(0.5, 1, moves.nnz)
    exits = 1e-3 * (np.arange(moves.shape[0]) % 97 == 0) + (moves.sum(axis=1) == 0)
    totals = moves.sum(axis=1) + exits
    return sparse.csr_array(moves / totals[:, None]), exits / totals


def line(size):
    return sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(size, size))


def expander(size):
    columns = np.random.default_rng(0).integers(size, size=4 * size)
    return sparse.csr_array((np.ones(4 * size), (np.repeat(np.arange(size), 4), columns)), shape=(size, size))


def star(size):
    spokes = sparse.csr_array((np.ones(size), (np.arange(size), np.full(size, 7))), shape=(size, size))
    return line(size) + spokes + spokes.T


PATTERNS = {
    "line": line(400),
    "plane": sparse.kronsum(line(20), line(23)),
    "cube": sparse.kronsum(sparse.kronsum(line(7), line(8)), line(9)),
    "expander": expander(400),
    "acyclic": sparse.triu(expander(400)),
    "hub": star(400),
    "pieces": sparse.block_diag([line(150), expander(200), line(150)]) + sparse.eye_array(500, k=340),
}


@pytest.mark.parametrize("method", ["elimination", "sweeps", "parts"])
@pytest.mark.parametrize("name", PATTERNS)
def test_each_method_agrees_with_dense_elimination(name, method, monkeypatch):
    monkeypatch.setattr(sparse_solver, "PLAIN_STEPS", 0)
    monkeypatch.setattr(sparse_solver, "LARGE_CLASS", 100 if method == "parts" else 1000)
    if method != "elimination":
        monkeypatch.setattr(dissection, "MOST_WORK", 0)
        monkeypatch.setattr(dissection, "plan_for", lambda moves: None)
    moves, exits = weighted(PATTERNS[name])
    solver, dense, vector = SparseSolver(moves, exits), Elimination(moves.toarray(), exits), np.eye(len(exits))[3]
    # The longest walk takes about 1e6 steps, and each adds a few roundings.
    np.testing.assert_allclose(solver.visits(vector), dense.visits(vector), rtol=1e-8, atol=0)
    np.testing.assert_allclose(solver.totals(vector), dense.totals(vector), rtol=1e-8, atol=0)


def test_the_plan_refuses_what_would_fill_in():
    assert dissection.plan_for(expander(30_000)) is None
    blocks, fronts = dissection.plan_for(sparse.csr_array(sparse.kronsum(line(150), line(150)))).sizes
    assert blocks.sum() == 150**2
    assert blocks @ fronts < 50 * 150**2


def test_iteration_gets_tiny_entries_right():
    size = 120
    moves = sparse.csr_array(sparse.diags_array([0.5, 0.05], offsets=[-1, 1], shape=(size, size)))
    exits, start = 1 - moves.sum(axis=1), np.eye(size)[0]
    solver, truth = SparseSolver(moves, exits), Elimination(moves.toarray(), exits).visits(start)
    assert truth[-1] < 1e-140
    np.testing.assert_allclose(solver.visits(start), truth, rtol=1e-11, atol=0)


def two_wells(size, error):
    """A walk drawn to both ends, which leaves from state 0; and the visits of one whose rates are `error` off."""
    up = np.where(np.arange(size) < size // 2, 0.25, 0.5)
    down = 0.75 - up
    up[-1] = 0
    chain = sparse.csr_array(sparse.diags_array([down[1:], 1 - up - down, up[:-1]], offsets=[-1, 0, 1]))
    visits = [1 / Fraction(down[0])]
    for state in range(1, size):
        visits.append(visits[-1] * Fraction(up[state - 1]) * (1 + error) / (Fraction(down[state]) * (1 - error)))
    return chain, np.eye(size)[0] * down[0], visits


@pytest.mark.parametrize("sign", [1, -1])
def test_a_count_bounds_a_walk_too_long_for_its_residual(sign, monkeypatch):
    monkeypatch.setattr(transient, "DENSE_STATES", 0)
    size, accuracy = 300, 2.0**-30
    chain, endings, truth = two_wells(size, sign * Fraction(accuracy))
    start, everywhere = np.eye(size)[0], np.ones(size, bool)
    walk = Enclosure.of(chain, accuracy), endings, Bounds(start, start, start), everywhere, everywhere
    with np.errstate(all="ignore"):
        assert np.isinf(expected_visits(*walk).high).all()
        found = expected_visits(*walk, lambda: np.zeros(size))
    assert all(low <= exact <= high for low, exact, high in zip(found.low, truth, found.high, strict=True))
    # The estimate alone is off by a tenth of the bound, so a far smaller one would be wrong.
    assert 0.1 < abs(float(truth[-1]) - found.mid[-1]) / (found.high - found.mid)[-1] < 1


def test_no_count_is_claimed_after_an_underflow():
    moves = sparse.csr_array(sparse.diags_array([0.5, 1e-200], offsets=[-1, 1], shape=(50, 50)))
    assert SparseElimination(moves, np.full(50, 0.5), dissection.plan_for(moves)).roundings == np.inf


@pytest.mark.parametrize("terms", [None, 1, 7])
@pytest.mark.parametrize("name", ["plane", "expander"])
def test_a_series_encloses_the_sum(name, terms):
    chain = weighted(PATTERNS[name])[0] * 0.75
    size, random = chain.shape[0], np.random.default_rng(0)
    left, middle, right = (
        sparse.random_array((size, width), density=0.02, format="csr", rng=random) for width in (20, size, 5)
    )
    powers = [np.linalg.matrix_power(chain.toarray(), power) for power in range(terms or 0)]
    truth = left.T @ (sum(powers) if terms else np.linalg.inv(np.eye(size) - chain)) @ middle @ right
    series = Series(Enclosure.of(left), Enclosure.of(chain), Fraction(3, 4), terms, 1)
    found = series.sandwich(Enclosure.of(middle), Enclosure.of(right))
    errors, bounds = np.abs(found.mid - truth).sum(axis=1), found.error_times(np.ones(5))
    assert (errors <= bounds).all()
    assert (bounds <= 1e-7 * truth.sum(axis=1)).all()
    assert terms or (errors > bounds / 200).any()  # the cut tail is what the bound is made of


@pytest.mark.parametrize("decay", [Fraction(1, 10**400), Fraction(1, 10**320)], ids=["zero", "subnormal"])
def test_a_series_with_a_tiny_decay_and_a_dense_operator(decay):
    chain, ones = weighted(line(20))[0] * float(decay), Enclosure.of(sparse.csr_array(np.ones((20, 1))))
    found = Series(ones, Enclosure.of(chain), decay, None, 1).sandwich(Enclosure.of(np.eye(20)), ones)
    assert found.mid == 20
    assert found.error_norm() < 1e-6


def test_a_product_that_fills_in_is_refused(monkeypatch):
    monkeypatch.setattr("grl_impl.numerics.matrices.MOST_FILL", 10_000)
    spokes = Enclosure.of(sparse.csr_array(star(400)))
    with pytest.raises(OverBudget, match="entries"):
        spokes @ spokes

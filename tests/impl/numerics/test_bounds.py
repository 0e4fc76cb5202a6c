"""Each rounding bound against exact arithmetic, on inputs built to reach it.

`assert_encloses` also asks that the error be a stated share of the bound, so that a constant weakened by more fails.
Where roundings cannot be lined up, the inputs have a large accuracy instead, and the exact matrix is at its edge.
"""

from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from scipy import sparse

from grl_impl.numerics.composites import block_matrix, enclosed_geometric_sum, inverted
from grl_impl.numerics.definite import proves_definite, proves_symmetric_part_definite
from grl_impl.numerics.enclosure import Enclosure, Magnitude
from grl_impl.numerics.matrices import densified, length_bound
from grl_impl.numerics.rounding import FLOOR, UNIT, above, accumulated, below, compounded
from grl_impl.numerics.sandwich import compiled_sandwich
from grl_impl.numerics.traces import power_sum, resolvent
from grl_impl.numerics.transient import Bounds, expected_visits

U, TINY = Fraction(1, 2**53), 2.0**-1074
exact = np.frompyfunc(Fraction, 1, 1)


def gamma(roundings):
    return roundings * U / (1 - roundings * U)


def inverse_of(matrix):
    inverse = fmpq_mat([[fmpq(*entry.as_integer_ratio()) for entry in row] for row in matrix]).inv()
    return np.array([[Fraction(str(entry)) for entry in row] for row in inverse.tolist()])


def assert_encloses(enclosure, truth, share=0):
    reached = 0
    for side, matrix in ((enclosure, truth), (enclosure.T, truth.T)):
        for vector in (np.ones(matrix.shape[1]), np.eye(matrix.shape[1])[-1]):
            errors, bounds = abs(matrix - exact(densified(side.mid))) @ exact(vector), exact(side.error_times(vector))
            assert (errors <= bounds).all()
            assert (abs(matrix) @ exact(vector) <= exact(side.magnitude.times(vector))).all()
            reached = max(reached, *(errors / bounds))
    assert reached >= share


def edge(mid, accuracy, sign=1):
    """An enclosure, and the matrix at one edge of it."""
    mid = np.array(mid, float)
    return Enclosure.of(mid, accuracy), exact(mid) * (1 + sign * Fraction(accuracy))


def assert_between(bounds, truth, widest):
    assert (exact(bounds.low) <= truth).all() and (truth <= exact(bounds.high)).all()
    assert (bounds.high - bounds.low <= widest).all()


def test_the_unit_is_the_largest_error_of_a_rounding():
    assert float(1 + U) == 1 and float(1 + U + U * U) > 1 and UNIT == U


def test_the_floor_covers_its_underflows():
    assert 2**36 * Fraction(1, 2**1022) < U * Fraction(FLOOR) < Fraction(1, 2**980)


@pytest.mark.parametrize("count", [1, 3, 1001, 10**9 + 7, 2**51 + 1])
def test_accumulated(count):
    assert gamma(count) * (1 + 1000 * U) < accumulated(count) < gamma(count) * (1 + 1e-11)


def test_compounded():
    for errors in 10 ** np.random.default_rng(0).uniform(-17, 1, (100, 5)):
        truth = np.prod(1 + exact(errors)) - 1
        assert truth <= compounded(*errors) <= truth * (1 + 1e-11)
    assert compounded(0) == 0 and compounded(np.inf, 0) == compounded(np.nan) == np.inf


@pytest.mark.parametrize("error", [0, UNIT, 2.5 * UNIT, 3 * UNIT, 1e-9, 0.3, 0.999, 1e3])
def test_above_and_below_outlast_one_more_rounding(error):
    slack = 7 * U + Fraction(error) / 10**11
    assert 0 <= Fraction(above(error)) * (1 - U) - (1 + Fraction(error)) <= slack * (1 + Fraction(error))
    assert 0 <= max(1 - Fraction(error), 0) - Fraction(below(error)) * (1 + U) <= slack


def test_an_input_and_a_sum_that_both_round_down():
    one, unit = edge([[1]], UNIT), edge([[UNIT]], UNIT)
    assert_encloses(*one, 0.99)
    assert_encloses(one[0] + unit[0], one[1] + unit[1], 0.99)
    assert_encloses(one[0] - Enclosure.of(-unit[0].mid), one[1] + unit[1], 0.99)


def test_cancellation():
    (first, high), (second, low) = edge([[1e20, 1]], UNIT), edge([[1e20, 1]], UNIT, -1)
    assert_encloses(first - second, high - low, 0.49)


def test_the_worst_order_of_summation():
    """A sparse product adds from left to right, so every term after the first is lost."""
    row, column = np.array([[1] + [UNIT] * 199]), np.ones((200, 1))
    product = Enclosure.of(sparse.csr_array(row)) @ Enclosure.of(column)
    assert_encloses(product, exact(row) @ exact(column) * (1 + U) ** 2, 0.99)
    assert Magnitude.of(sparse.csr_array(row)).times(np.ones(200))[0] >= 1 + 199 * U
    assert Magnitude.of(sparse.csc_array(row.T)).T.times(np.ones(200))[0] >= 1 + 199 * U


@pytest.mark.slow
def test_the_worst_order_in_the_compiled_product():
    middle = np.full((12, 12), UNIT)
    middle[0, 0] = 1
    factors = [Enclosure.of(sparse.csr_array(each)) for each in (np.ones((12, 1)), middle, np.ones((12, 1)))]
    assert_encloses(compiled_sandwich(*factors), np.array([[exact(middle).sum() * (1 + U) ** 3]]), 0.98)


def test_what_a_sandwich_loses_by_underflow_is_enlarged_by_its_left_factor():
    numbers = 1e100, 1e-170, 1e-170
    found = compiled_sandwich(*(Enclosure.of(sparse.csr_array([[number]])) for number in numbers))
    assert not found.mid.any()
    assert_encloses(found, np.array([[exact(numbers).prod()]]))


def test_large_errors_compound():
    (first, x), (second, y) = edge([[1, 2], [3, 4]], 0.5), edge([[5, 6], [7, 8]], 0.25)
    assert_encloses(first @ second, x @ y, 0.5)
    assert_encloses(first + second, x + y, 0.4)
    assert_encloses(first * Fraction(-7, 3), x * Fraction(-7, 3), 0.66)
    assert_encloses(block_matrix([[second, first], [first, second]]), np.block([[y, x], [x, y]]), 0.66)


def test_a_number_that_is_rounded_twice():
    number = 1 + Fraction(1, 2**27) + U * Fraction(99, 100)
    enclosure, truth = edge([[1 + 2.0**-26]], UNIT)
    assert_encloses(enclosure * number, truth * number, 0.99)


def test_underflow():
    small, huge = Enclosure.of(np.full((3, 3), 2.0**-540)), Enclosure.of(np.full((3, 3), 2.0**900))
    x, y = exact(small.mid), exact(huge.mid)
    assert not (small @ small).mid.any()
    assert_encloses(small @ small, x @ x)
    assert_encloses(small @ small @ huge, x @ x @ y)
    assert_encloses(huge @ (small @ small), y @ x @ x)
    assert_encloses(huge * Fraction(1, 2**1080), y / 2**1080)
    assert_encloses(Enclosure.of(np.zeros((3, 3))) @ huge, np.full((3, 3), Fraction(TINY) / 2) @ y)
    assert Fraction(length_bound(small.mid)) >= 3 * x[0, 0]


def test_overflow_proves_nothing():
    huge = Enclosure.of(1e200 * np.eye(2))
    with np.errstate(all="ignore"):
        square = huge @ huge
        assert not (square - square).error_norm() < np.inf
        assert not proves_symmetric_part_definite(square) and not inverted(square).accuracy < 1
        assert not enclosed_geometric_sum(huge, 3).error_norm() < np.inf


@pytest.mark.parametrize("end", [0, 2])
def test_a_diagonal_between_bounds(end):
    ends = np.array([[0.5, 0, 2], [1, 0, 2], [1.125, 1, 2]])
    assert_encloses(Enclosure.diagonal(*ends), np.diag(exact(ends[end])), 0.99)


def test_the_norm_of_the_error():
    assert 6 <= Enclosure.of(np.full((4, 9), 2.0), 0.5).error_norm() <= 9.001


@pytest.mark.parametrize(("kind", "factor"), [(float, 1), (complex, 3)])
@pytest.mark.parametrize("size", [2, 40])
def test_cholesky_keeps_the_margin_that_is_derived(size, kind, factor):
    """No real factorisation errs so much, so the room is taken by an error of the entries."""
    margin = size * gamma(factor * (size + 4)) + 2 * U

    def proves(room):
        return proves_definite(4 * np.eye(size, dtype=kind), lambda vector: 4 * float(1 - room) * vector)

    assert not proves(margin + 10 * U) and proves(margin + 15 * U)


@pytest.mark.parametrize(("power", "proved"), [(-600, False), (-599, True), (599, True), (600, False)])
def test_the_range_of_the_diagonal(power, proved):
    assert proves_definite(np.diag([1, 2.0**power]), np.zeros_like) == proved


@pytest.mark.parametrize("scale", [1, 2.0**-200])
@pytest.mark.parametrize(("accuracy", "proved"), [(0.26, True), (1 / 3, False)])
def test_an_enclosure_that_holds_a_singular_matrix(accuracy, proved, scale):
    scales = np.array([1, scale])
    matrix = np.array([[1.0, 1], [0, 1]]) * np.outer(scales, scales)
    assert proves_symmetric_part_definite(Enclosure.of(matrix, accuracy)) == proved


def test_an_inverse():
    enclosure, truth = edge([[3]], 0.125, -1)
    assert_encloses(inverted(enclosure), inverse_of(truth), 0.25)
    for size in (4, 10):  # Hilbert's, with condition numbers of 1e4 and 1e13
        hilbert = 1 / exact(1 + np.add.outer(range(size), range(size)).astype(float))
        assert_encloses(inverted(Enclosure.of(hilbert.astype(float))), inverse_of(hilbert))
    assert inverted(Enclosure.of(np.eye(1), 0.37)).accuracy == np.inf
    assert inverted(Enclosure.of(np.arange(9).reshape(3, 3) / 10)).accuracy == np.inf


@pytest.mark.parametrize("terms", [2, 7, 20])
@pytest.mark.parametrize(
    ("mid", "accuracy", "share"),
    [([[0.9]], 1e-3, 0.9), ([[0.6, 0.8], [-0.8, 0.6]], UNIT, 0), ([[0.5, 30], [0, -0.5]], 1e-6, 0)],
)
def test_a_geometric_sum(mid, accuracy, share, terms):
    enclosure, matrix = edge(mid, accuracy)
    truth = sum(np.linalg.matrix_power(matrix, power) for power in range(terms))
    assert_encloses(enclosed_geometric_sum(enclosure, terms), truth, share)


CYCLE = np.array([[0.25, 0.75, 0], [0, 0.5, 0.5], [1, 0, 0]])
ALL = np.ones(3, bool)


@pytest.mark.parametrize(("leak", "accuracy", "share"), [(0.125, 1e-4, 0.2), (2.0**-40, UNIT, 0.01)])
def test_a_resolvent(leak, accuracy, share):
    (chain, q), (right, r) = edge(CYCLE * (1 - leak), accuracy), edge([[1, 2], [0, -1], [3, 1]], accuracy)
    assert_encloses(resolvent(chain, right, ALL), inverse_of(exact(np.eye(3)) - q.T) @ r, share)


def test_a_chain_that_may_never_stop_has_no_bound():
    chain = Enclosure.of(CYCLE * (1 - 1e-6), 2e-6)
    with np.errstate(all="ignore"):
        assert not resolvent(chain, Enclosure.of(np.eye(3)), ALL).error_norm() < np.inf
        assert np.isinf(expected_visits(chain, np.full(3, 1e-6), Bounds(*np.ones((3, 3))), ALL, ALL).high).all()


@pytest.mark.parametrize(("size", "share"), [(1, 0.9), (2.0**-1073, 0)])
def test_a_power_sum(size, share):
    (chain, q), (right, r) = edge(CYCLE * 0.99, 1e-3), edge(np.full((3, 2), size), 1e-3)
    weights = [edge(np.eye(3) * weight, 1e-3) for weight in [1e-9] * 11 + [0.7]]
    truth = sum(np.linalg.matrix_power(q.T, power) @ w @ r for power, (_, w) in enumerate(weights))
    assert_encloses(power_sum(chain, [w for w, _ in weights], right), truth, share * 0.95)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("leak", "accuracy", "widest"), [(0.125, 1e-4, 0.01), (2.0**-40, UNIT, 0.02)])
def test_expected_visits(leak, accuracy, widest, sign):
    chain, p = edge(CYCLE * (1 - leak), accuracy, sign)
    start = Bounds.around(np.array([1, 0, 1e-200]), accuracy, 0)
    truth = exact(start.high if sign > 0 else start.low) @ inverse_of(exact(np.eye(3)) - p)
    visits = expected_visits(chain, np.full(3, leak), start, ALL, ALL)
    assert_between(visits, truth, widest * visits.mid)


def test_bounds_round_outwards():
    values = np.append(np.random.default_rng(0).uniform(1, 1.1, 60), [0, TINY, 3 * TINY])
    point, truth, close = Bounds(values, values, values), exact(values), 1e-14 * values + 1e-270
    other = values[::-1] * 1e-3
    assert_between(point + Bounds(other, other, other), truth + exact(other), close + 1e-14 * other)
    for number in (Fraction(1, 3), Fraction(999, 1000), Fraction(3, 2**1076)):
        assert_between(point * number, truth * number, close)
    for sign in (1, -1):
        assert_between(Bounds.around(values, 0.25, 0.125), np.maximum(truth + sign * (truth / 4 + U * 2**50), 0), 0.81)
        chain, p = edge(np.random.default_rng(1).dirichlet(np.ones(63), 63), 1e-3, sign)
        assert_between(point.after(chain), truth @ p, 0.01)

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from numpy.testing import assert_allclose

from grl_impl.numerics.elimination import MOST_CANCELLATION, Elimination
from grl_impl.numerics.rationals import nearest_float
from grl_impl.numerics.rounding import UNIT

SIZE = 18  # halved twice before it is factored by columns
RATES = np.random.default_rng(0).integers(1, 16, (SIZE, SIZE)) / (16 * SIZE)
STATES, TINY = np.arange(SIZE), 2.0**-665  # about 1e-200
RING = (np.roll(np.eye(SIZE), 1, axis=1) + np.roll(np.eye(SIZE), -1, axis=1)) / 2
CHAINS = {
    "most cancellation": (RING * 0.968, np.full(SIZE, 0.032)),
    "discount near 1": (RING, np.full(SIZE, 2.0**-50)),
    "parts in order": (RATES * np.where(STATES[:, None] // 6 == STATES // 6, 1, TINY), TINY * (STATES == 0)),
    "parts interleaved": (RATES * np.where(STATES[:, None] % 3 == STATES % 3, 1, TINY), TINY * (STATES == 0)),
    "rare states": (RATES * 2.0 ** (-36 * STATES), np.full(SIZE, 0.04)),
    "sticky states": (RATES * 2.0 ** (-36 * STATES[:, None]), 0.04 * 2.0 ** (-36 * STATES)),
}


def exactly(rows):
    return fmpq_mat([[fmpq(*entry.as_integer_ratio()) for entry in row] for row in rows.tolist()])


@pytest.mark.parametrize("name", CHAINS)
def test_every_entry_keeps_its_digits(name):
    moves, exits = CHAINS[name]
    matrix, vector = -exactly(moves), np.eye(SIZE)[0]
    leaving = exactly(np.column_stack([moves, exits])) * exactly(np.ones((SIZE + 1, 1)))
    for state in range(SIZE):
        matrix[state, state] += leaving[state, 0]
    factored = Elimination(moves, exits)
    for found, system in (factored.totals(vector), matrix), (factored.visits(vector), matrix.transpose()):
        truth = list(map(nearest_float, system.solve(exactly(vector[:, None])).entries()))
        assert_allclose(found, truth, rtol=MOST_CANCELLATION * SIZE * UNIT, atol=0)

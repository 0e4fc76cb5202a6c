"""The hard families are hard, and the strategies reach them."""

import numpy as np
import pytest
from hypothesis import Phase, find, settings

import grl_spec
from grl_spec.model import read_model
from grl_spec.reference import td_system, verdict_of
from grl_spec.reference_weights import long_run_classes, state_weights
from grl_spec.strategies.families import FAMILIES
from grl_spec.strategies.problems import hard_problems

SEARCH = settings(max_examples=500, database=None, derandomize=True, phases=[Phase.generate])


def system(document):
    return td_system(read_model(document))


def floats(matrix):
    return np.array([[float(entry) for entry in row] for row in matrix.tolist()])


def fools_eigvals(document):
    matrix, offset = system(document)
    return (np.linalg.eigvals(floats(matrix)).real.min() > 0) != (verdict_of(matrix, offset) == "converges")


def zero_roots(matrix):
    return next(power for power, coefficient in enumerate(matrix.charpoly().coeffs()) if coefficient)


def is_defective(document):
    matrix, _ = system(document)
    return zero_roots(matrix) > matrix.nrows() - matrix.rank()


def drifts(document):
    matrix, offset = system(document)
    return verdict_of(matrix, offset) != verdict_of(matrix, offset * 0)


def circles(document):
    constant, linear, _ = system(document)[0].charpoly().coeffs()
    return constant > 0 and linear == 0


HARDNESS = {
    "defective": is_defective,
    "undiscounted": drifts,
    "threshold_complex": circles,
    "rare_queue": lambda document: min(state_weights(read_model(document)).values()) * 10**30 < 1,
    "reducible_periodic": lambda document: len(long_run_classes(read_model(document))[0]) > 2,
    "time_limit": lambda document: (
        verdict_of(*system(document))
        != verdict_of(*system({key: value for key, value in document.items() if key != "time_limit"}))
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_family_reaches_what_makes_it_hard(family):
    is_hard = HARDNESS.get(family, fools_eigvals)
    assert is_hard(find(hard_problems(family=family), is_hard, settings=SEARCH))


@pytest.mark.parametrize("verdict", ["converges", "diverges"])
@pytest.mark.parametrize("family", FAMILIES)
def test_family_reaches_both_verdicts(family, verdict):
    found = find(hard_problems(family=family), lambda d: verdict_of(*system(d)) == verdict, settings=SEARCH)
    assert verdict_of(*system(found)) == verdict


def test_an_unknown_family_is_refused():
    with pytest.raises(grl_spec.InputError, match="did you mean 'tile'"):
        hard_problems(family="tiles")

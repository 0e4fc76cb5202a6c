"""Values of a policy, and optimal values, in floating point. A time limit is no ending, so it plays no part."""

from dataclasses import dataclass
from functools import reduce
from hashlib import blake2b
from operator import matmul
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import fmpq

from grl_impl.numerics.matrices import Array, Mask, compacted, is_dense, multiply, nonzero_positions
from grl_impl.numerics.rationals import Numbers, nearest_float
from grl_impl.numerics.sparse_solver import SparseSolver
from grl_impl.numerics.transient import DENSE_STATES, masked, solver_for
from grl_impl.problems.distributions import Distributions
from grl_impl.problems.dynamics import Dynamics
from grl_impl.problems.graph import graph_of
from grl_impl.system.progress import task, tracked
from grl_spec.errors import InputError

if TYPE_CHECKING:
    from grl_impl.problems.problem import Problem

WARM_UP_SWEEPS = 6
TIE = 2.0**-42  # of the size of the terms in an action's value: a thousand roundings


@dataclass(frozen=True)
class Solution:
    """`action_values` is −inf for unavailable actions. `best` marks all actions that tie with the best."""

    values: Array
    policy: Array
    action_values: Array
    best: Mask


def evaluate_policy(problem: "Problem", policy: Any = None) -> Array:
    """The value of each state under `policy`, which is given as in a problem and is the target by default.

    With a discount of 1 it is NaN wherever the policy may go on collecting rewards for ever.
    """
    chosen = problem.required_policy("target_policy") if policy is None else problem.policy(policy)
    return policy_values(problem.dynamics, problem.exact_discount, chosen)


def policy_iteration(problem: "Problem") -> Solution:
    """Optimal values and an optimal policy, accurate to rounding."""
    return optimal_solution(problem.dynamics, problem.exact_discount)


def value_iteration(problem: "Problem", tolerance: float = 1e-10, max_sweeps: int = 1_000_000) -> Solution:
    """Values within `tolerance` of optimal. With a discount of 1, it bounds only the last sweep's change."""
    dynamics, discount = problem.dynamics, problem.exact_discount
    values = np.zeros(dynamics.states.count)
    if discount == 1:  # from zero, the iteration can stall above the optimum; from a policy's values it rises
        values = policy_values(dynamics, discount, deterministic(_finite_policy(dynamics), dynamics))
    amplification = 1 if discount == 1 else nearest_float(discount / (1 - discount))
    # MacQueen's bounds: if nothing ends, the part of a change that all states share can be summed at once.
    extrapolates = discount < 1 and not (dynamics.can_end & dynamics.available).any()
    for _ in tracked(range(max_sweeps), "Iterating the values", count=0):
        previous, values = values, _action_values(dynamics, discount, values).max(axis=1)
        change = values - previous
        shared = (change.max() + change.min()) / 2 if extrapolates else 0.0
        if amplification * np.abs(change - shared).max() <= tolerance:
            return _greedy(dynamics, discount, values + amplification * shared)
    raise InputError(f"value iteration did not reach {tolerance:g} in {max_sweeps} sweeps; use policy_iteration")


def deterministic(actions: Array, dynamics: Dynamics) -> Distributions:
    return Distributions.proportional_to(Numbers(np.eye(dynamics.actions.count)[actions]))


def policy_values(dynamics: Dynamics, discount: fmpq, policy: Distributions) -> Array:
    rewards = (policy.probabilities * dynamics.expected_rewards).sum(axis=1)
    chain = compacted(reduce(matmul, dynamics.chain_factors(policy, nearest_float(discount))).mid)
    exits = nearest_float(1 - discount) + nearest_float(discount) * dynamics.ending_chances(policy)
    endless = np.zeros(len(rewards), bool)
    if discount == 1:
        graph = graph_of(dynamics, policy.support, keep_distances=False)
        closed = graph.closed_classes() >= 0
        endless = np.isfinite(graph.distances_to(closed & (rewards != 0)))
        chain, exits = masked(chain, ~closed, np.ones_like(closed)), np.where(closed, 1, exits)
    with np.errstate(all="ignore"):
        solver = solver_for(chain, exits)
        values = solver.checked_totals(rewards) if isinstance(solver, SparseSolver) else solver.totals(rewards)
        if np.isfinite(values).all():
            return np.where(endless, np.nan, values)
    raise InputError(
        "the values overflow floating point, or the chain is too slow to iterate and too wide to eliminate"
    )


def optimal_solution(dynamics: Dynamics, discount: fmpq) -> Solution:
    actions = _finite_policy(dynamics) if discount == 1 else _promising_policy(dynamics, discount)
    tried = set()
    with task("Improving the policy"):
        while (digest := blake2b(actions.tobytes()).digest()) not in tried:
            tried.add(digest)
            values = policy_values(dynamics, discount, deterministic(actions, dynamics))
            for state in np.flatnonzero(np.isnan(values))[:1]:
                raise InputError(f"with discount 1, {dynamics.states.mention(state)} can gain rewards without end")
            greedy = _greedy(dynamics, discount, values)
            actions = _improved(dynamics, discount, actions, greedy)
    return greedy


def _is_large(dynamics: Dynamics) -> bool:
    return dynamics.states.count > DENSE_STATES and not is_dense(dynamics.transitions.numbers.floats)


def _improved(dynamics: Dynamics, discount: fmpq, actions: Array, greedy: Solution) -> Array:
    """One step would carry a far reward just one state nearer, so a large model looks ahead by sweeps first."""
    stays = greedy.best[np.arange(len(actions)), actions]
    improved = np.where(stays, actions, greedy.action_values.argmax(axis=1))
    if stays.all() or not _is_large(dynamics):
        return improved
    from grl_impl.problems.value_sweeps import improved_by_sweeps

    return improved_by_sweeps(dynamics, nearest_float(discount), greedy.values, improved, TIE)


def _promising_policy(dynamics: Dynamics, discount: fmpq) -> Array:
    """A few sweeps cost less than one evaluation, and often save several."""
    values = np.zeros(dynamics.states.count)
    for _ in range(WARM_UP_SWEEPS):
        action_values = _action_values(dynamics, discount, values)
        values = action_values.max(axis=1)
    return np.asarray(action_values.argmax(axis=1))


def _expected_next(dynamics: Dynamics, values: Array) -> Array:
    moves = dynamics.transitions
    expected: Array = multiply(moves.numbers.floats, values) * moves.scales
    return expected.reshape(dynamics.available.shape)


def _action_values(dynamics: Dynamics, discount: fmpq, values: Array) -> Array:
    backed_up = dynamics.expected_rewards + nearest_float(discount) * _expected_next(dynamics, values)
    return np.where(dynamics.available, backed_up, -np.inf)


def _greedy(dynamics: Dynamics, discount: fmpq, values: Array) -> Solution:
    """Ties go to the first action. With a discount of 1, to the first that does not put off the end."""
    action_values = _action_values(dynamics, discount, values)
    terms = (np.abs(dynamics.expected_rewards) + _expected_next(dynamics, np.abs(values))) * dynamics.available
    best = action_values >= (action_values.max(axis=1) - TIE * terms.max(axis=1))[:, None]
    actions = best.argmax(axis=1)
    if discount == 1:
        onward, _ = _onward_actions(dynamics, best, _resting_actions(dynamics, best & (values == 0)[:, None]))
        actions = np.where(onward.any(axis=1), onward.argmax(axis=1), actions)
    return Solution(values, actions, action_values, best)


def _resting_actions(dynamics: Dynamics, allowed: Mask) -> Mask:
    """Those that can be followed for ever, or to the end, with no reward."""
    resting: Mask = allowed & (dynamics.expected_rewards == 0)
    if _is_large(dynamics):  # a pass over all states may rule out only one
        from grl_impl.problems.value_sweeps import closed_choices

        return closed_choices(dynamics, resting)
    while (leaving := resting & (_expected_next(dynamics, np.where(resting.any(axis=1), 0.0, 1.0)) > 0)).any():
        resting &= ~leaving
    return resting


def _onward_actions(dynamics: Dynamics, allowed: Mask, resting: Mask) -> tuple[Mask, Array]:
    """Those that rest, or may end the episode, or may bring either nearer; and each state's distance from that."""
    final = resting | (allowed & dynamics.can_end & ~resting.any(axis=1, keepdims=True))
    distances = graph_of(dynamics, allowed).distances_to(np.asarray(final.any(axis=1)))
    pairs, successors = nonzero_positions(dynamics.transitions.numbers.floats)
    nearer = np.zeros_like(allowed)
    nearer.flat[pairs[distances[successors] < distances[pairs // dynamics.actions.count]]] = True
    return final | (nearer & allowed), distances


def _finite_policy(dynamics: Dynamics) -> Array:
    """One whose undiscounted values are finite, and zero wherever it is possible to rest."""
    onward, distances = _onward_actions(dynamics, dynamics.available, _resting_actions(dynamics, dynamics.available))
    for state in np.flatnonzero(~onward.any(axis=1))[:1]:
        raise InputError(
            f"with discount 1, {dynamics.states.mention(state)} has no finite value: "
            "no policy ends its episode, or stops collecting rewards"
        )
    return np.asarray(np.where(onward, _expected_next(dynamics, distances), np.inf).argmin(axis=1))

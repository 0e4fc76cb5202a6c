"""An MDP without its discount: states, actions, transitions and rewards."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.matrices import (
    Array,
    Mask,
    Matrix,
    any_in_rows,
    densified,
    diagonal_matrix,
    entrywise_product,
    from_entries,
    is_dense,
    multiply,
    row_sums,
)
from grl_impl.numerics.rationals import Numbers, SparseRow, exact_sum
from grl_impl.numerics.rounding import accumulated
from grl_impl.problems.action_weights import ActionWeights
from grl_impl.problems.arrays import expect_shape, is_matrix_per_action, read_numbers
from grl_impl.problems.distributions import Distributions, read_distributions
from grl_impl.problems.names import Names, is_keyed
from grl_spec.errors import InputError

ENDING_HINT = "; if the rest is the chance that the episode ends, set 'episodic' to true (--episodic)"


@dataclass(frozen=True)
class Dynamics:
    """Matrices have one row a pair, numbered state × actions + action. What a row lacks ends the episode.

    `rewards` has one column, or, if `rewards_by_outcome`, one a next state and perhaps one for the ending.
    `terminal` states are named by the user but never occupied: every transition into them ends the episode.
    """

    states: Names
    actions: Names
    transitions: Distributions
    available: Mask
    rewards: Numbers
    rewards_by_outcome: bool = False
    terminal: tuple[int, ...] = ()
    assumptions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for state in np.flatnonzero(~any_in_rows(self.available))[:1]:
            raise InputError(
                f"{self.states.mention(state)} has no available action; "
                "if episodes end there, set 'episodic' to true and leave it an action whose row is zero"
            )

    def per_state(self, table: Any, place: str, filler: Callable[[Any], Any]) -> Any:
        """A table in the order of states. A keyed one may leave out terminal states: they get `filler(row)`."""
        if is_keyed(table) and table:
            blank = filler(next(iter(table.values())))
            table = {**{self.states.label(state): blank for state in self.terminal}, **table}
        return self.states.in_order(table, place)

    @cached_property
    def can_end(self) -> Mask:
        """[state][action]: whether the episode may end on this step."""
        return self.available & ~self.transitions.complete.reshape(self.available.shape)

    @cached_property
    def expected_rewards(self) -> Array:
        """[state][action]."""
        rewards, moves, count = self.rewards.floats, self.transitions, self.states.count
        if not self.rewards_by_outcome:
            return densified(rewards).reshape(self.available.shape)
        expected = row_sums(self._paid_on_moves()) * moves.scales
        if rewards.shape[1] > count:
            expected += row_sums(rewards[:, count:]) * moves.lacking
        return np.asarray(expected.reshape(self.available.shape))

    def _paid_on_moves(self) -> Matrix:
        """Each move's number times its reward."""
        moves, rewards = self.transitions.numbers.floats, self.rewards.floats
        return entrywise_product(moves, rewards if rewards.shape == moves.shape else rewards[:, : self.states.count])

    def rewards_on_arrival(self, pair_weights: Array) -> Array:
        """For each state, the rewards of the moves into it. `pair_weights` must hold the rows' scales."""
        if self.rewards_by_outcome:
            return np.asarray(self._paid_on_moves().T @ pair_weights)
        return np.asarray(multiply(self.transitions.numbers.floats.T, pair_weights * self.expected_rewards.ravel()))

    def exact_reward(self, pair: int, moves: SparseRow) -> fmpq:
        """The expected reward of a pair whose exact transitions are `moves`."""
        given = self.rewards.row(pair)
        if not self.rewards_by_outcome:
            return given.get(0, fmpq())
        chances = moves | {self.states.count: 1 - exact_sum(moves)}
        return sum((chances.get(outcome, 0) * reward for outcome, reward in given.items()), fmpq())

    def outcomes(self, pair: int) -> tuple[SparseRow, SparseRow]:
        """The exact probability and reward of each outcome. The ending comes after the last state."""
        probabilities = self.transitions.row(pair)
        if ending := 1 - exact_sum(probabilities):
            probabilities[self.states.count] = ending
        given = self.rewards.row(pair)
        return probabilities, {
            outcome: given.get(outcome if self.rewards_by_outcome else 0, fmpq()) for outcome in probabilities
        }

    def chain_factors(
        self, policy: Distributions | ActionWeights, discount: float = 1, *, over_pairs: bool = False
    ) -> list[Enclosure]:
        """Matrices whose product is the policy's discounted chain, over states or over pairs."""
        moves = Enclosure.of(self.transitions.numbers.floats, nonnegative=True)
        scales = discount * self.transitions.scales * self.available.ravel()
        accuracy = accumulated(self.transitions.roundings + policy.roundings + 4)
        states, actions = np.nonzero(policy.support)
        pairs, shape = states * self.actions.count + actions, (self.states.count, len(scales))
        chosen = policy.probabilities[states, actions] * (1 if over_pairs else scales[pairs])
        choice = Enclosure.of(from_entries(chosen, states, pairs, shape), accuracy, nonnegative=True)
        if not over_pairs:
            return [choice, moves]
        return [Enclosure.of(diagonal_matrix(scales), accuracy, nonnegative=True), moves, choice]

    def ending_chances(self, policy: Distributions) -> Array:
        lacking = self.transitions.lacking.reshape(self.available.shape)
        chances: Array = (policy.probabilities * lacking).sum(axis=1)
        return chances


def from_arrays(transitions: Any, rewards: Any, available: Any, episodic: bool, states: Any, actions: Any) -> Dynamics:
    moves = read_numbers(transitions, "transitions", signed=False)
    n_states, n_actions = _sizes(moves, _stacked_actions(transitions))
    state_names, action_names = _names("state", states, n_states), _names("action", actions, n_actions)
    moves = moves.as_rows(n_states * n_actions)
    allowed = _read_available(available, n_states, n_actions)

    def place_of(pair: int) -> str:
        return "transitions[{}][{}]".format(*divmod(pair, n_actions))

    sums = moves.floats.sum(axis=1)
    blank = allowed & (sums == 0).reshape(allowed.shape) & (not episodic)
    allowed &= ~blank
    rows = read_distributions(
        moves, place_of, may_lack=episodic, ignored=~allowed.ravel(), remedy=ENDING_HINT, sums=sums
    )
    notes = [rows.note] if rows.note else []
    if blank.any():
        first = place_of(int(blank.argmax()))
        notes.append(f"a row of zeros marks an action as unavailable ({blank.sum()} of them, first {first})")
    paid, by_outcome = _read_rewards(rewards, n_states, n_actions)
    return Dynamics(state_names, action_names, rows, allowed, paid, by_outcome, assumptions=tuple(notes))


def _stacked_actions(transitions: Any) -> int:
    """How many actions a sparse table holds. A reader's own `Numbers` have a row for each pair."""
    if isinstance(transitions, Numbers):
        return transitions.shape[0] // max(transitions.shape[-1], 1)
    return len(transitions) if is_matrix_per_action(transitions) else 1


def _sizes(moves: Numbers, sparse_actions: int) -> tuple[int, int]:
    if not is_dense(moves.floats):
        rows, n_states = moves.shape
        if rows != n_states * sparse_actions or not rows:
            shape = f"{rows // sparse_actions} × {n_states}"
            raise InputError(f"transitions: each action's matrix must be square, but is {shape}")
        return n_states, sparse_actions
    n_states = moves.shape[0] if moves.shape else 0
    expect_shape(moves, "transitions", {"[state][action][next state]": (n_states, None, n_states)})
    return n_states, moves.shape[1]


def _names(kind: str, declared: Any, count: int) -> Names:
    names = Names(kind, count) if declared is None else Names.declared(kind, declared)
    if names.count != count:
        raise InputError(f"{kind}s names {names.count} {kind}s, but transitions has {count}")
    return names


def _read_available(available: Any, n_states: int, n_actions: int) -> Mask:
    if available is None:
        return np.ones((n_states, n_actions), bool)
    flags = read_numbers(available, "available")
    expect_shape(flags, "available", {"[state][action]": (n_states, n_actions)})
    table = densified(flags.floats)
    for state, action in np.argwhere((table != 0) & (table != 1))[:1]:
        raise InputError(f"available[{state}][{action}] must be true or false")
    allowed: Mask = table == 1
    return allowed


def _read_rewards(rewards: Any, n_states: int, n_actions: int) -> tuple[Numbers, bool]:
    pairs = n_states * n_actions
    if rewards is None:
        return Numbers(np.zeros((pairs, 1))), False
    paid = read_numbers(rewards, "rewards")
    if is_matrix_per_action(rewards):
        expect_shape(paid, "rewards", {"a square matrix for each action, stacked": (pairs, n_states)})
        return paid, True
    layouts = {
        "[state][action]": (n_states, n_actions),
        "[state][action][next state]": (n_states, n_actions, n_states),
    }
    expect_shape(paid, "rewards", layouts)
    paid = paid if is_dense(paid.floats) else Numbers(paid.floats.toarray())
    return paid.as_rows(pairs), len(paid.shape) == 3

"""What a linear learner updates, and how often: states, or pairs if the features are of actions."""

from contextlib import suppress
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpq

from grl_impl.numerics.budget import OverBudget, afford
from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.matrices import Array, Mask, Matrix, compacted, multiply
from grl_impl.numerics.rationals import SparseRow, exact_sum, nearest_float
from grl_impl.numerics.rounding import FLOOR, UNIT, above, accumulated, below
from grl_impl.numerics.transient import Bounds
from grl_impl.problems.action_weights import ActionWeights
from grl_impl.problems.dynamic_programming import policy_values
from grl_impl.problems.exact_chains import choice_rows, combination, exact_frequencies, least_price, pair_rows
from grl_impl.problems.graph import graph_of
from grl_impl.problems.long_run import LongRun, normalised
from grl_impl.problems.problem import Problem
from grl_spec.errors import InputError

LOOSE_WEIGHTS = 1e-6  # beyond this total error, the exact weights are worth their price


class Updates:
    """Each row of the features is one thing that gets updated."""

    def __init__(self, problem: Problem, budget: float) -> None:
        self.problem, self.dynamics, self.budget = problem, problem.dynamics, budget
        features = problem.required_features()
        self.features, self.of_actions = features.numbers, features.of_actions
        self.target = problem.required_policy("target_policy")
        # Given the weights, the mean update of state values is the same for every behaviour.
        needs_behavior = problem.state_weights is None or self.of_actions
        self.behavior = (
            problem.required_policy("behavior_policy") if needs_behavior else problem.behavior or self.target
        )
        self.long_run: LongRun | None = None
        if problem.state_weights is None:
            self.long_run = LongRun.of(self.dynamics, self.behavior, problem.start, problem.time_limit)
            self.visited_states = self.long_run.visited
        else:
            self.visited_states = problem.state_weights.support[0]
        self._moves: list[SparseRow] | None = None
        self._frequencies: list[fmpq] | None = None

    @cached_property
    def visited(self) -> Mask:
        if not self.of_actions:
            return self.visited_states
        return (self.visited_states[:, None] & self.behavior.support).ravel()

    @cached_property
    def is_on_policy(self) -> bool:
        """Whether the two policies are exactly equal in every visited state."""
        return self.target.equals(self.behavior, self.visited_states)

    @cached_property
    def bootstrapped(self) -> Mask:
        """The rows whose values enter the target of some update."""
        chosen = self.visited_states[:, None] & (self.behavior if self.of_actions else self.target).support
        states = np.zeros_like(self.visited_states)
        if self.problem.exact_discount:
            states[graph_of(self.dynamics, chosen).edges.indices] = True
        return (states[:, None] & self.target.support).ravel() if self.of_actions else states

    @property
    def time_limit(self) -> int | None:
        """None also if the state weights are given, since then it plays no part."""
        return self.long_run.time_limit if self.long_run else None

    def states_reached(self, actions: Mask) -> Mask:
        """From the visited rows, taking any of `actions` from then on."""
        origins = self.visited_states.copy()
        if self.of_actions:
            origins[graph_of(self.dynamics, origins[:, None] & self.behavior.support).edges.indices] = True
        return np.isfinite(graph_of(self.dynamics, actions, keep_distances=False).distances_from(origins))

    def rows_reached(self, actions: Mask) -> Mask:
        states = self.states_reached(actions)
        return (states[:, None] & actions).ravel() | self.visited if self.of_actions else states

    @cached_property
    def episodes_end(self) -> bool:
        """Whether the behaviour is sure to end, or cut, the episode after any update."""
        return self.time_limit is not None or self._endless_state(ActionWeights.of(self.behavior)) is None

    def require_finite_trace(self, decay: Fraction, carry: ActionWeights) -> None:
        if decay == 1 and self.time_limit is None and (state := self._endless_state(carry)) is not None:
            raise InputError(
                f"a trace that never decays has no finite mean: from {self.dynamics.states.mention(state)} "
                "the episode never ends; lower the discount, lambda or beta"
            )

    def _endless_state(self, weights: ActionWeights) -> int | None:
        """One of a reached set of states in which a walk with these action weights loses nothing."""
        classes = graph_of(self.dynamics, weights.support, keep_distances=False).closed_classes()
        classes[~self.states_reached(weights.support)] = -1
        loses = weights.probabilities.sum(axis=1) < below(accumulated(weights.roundings + weights.support.shape[1]))
        for number in np.setdiff1d(classes, np.append(classes[loses], -1)):
            members = classes == number
            unsure = members if weights.whole is None else members & ~weights.whole
            if all(exact_sum(weights.row(state)) == 1 for state in np.flatnonzero(unsure).tolist()):
                return int(members.argmax())
        return None

    def require_coverage_ahead(self) -> None:
        """A forward view from given weights needs the ratio π/μ in every state that it can reach."""
        if self.long_run is None and not self.of_actions:
            self.problem.require_coverage(self.states_reached(self.target.support & self.behavior.support))

    @cached_property
    def feature_matrix(self) -> Matrix:
        return compacted(self.features.floats)

    @cached_property
    def state_weights(self) -> Bounds:
        if self.problem.state_weights is not None:
            given = self.problem.state_weights.numbers.floats[0]
            return normalised(Bounds.around(given, UNIT, np.finfo(float).tiny), self.visited_states)
        assert self.long_run is not None
        weights = self.long_run.frequencies()
        if not (weights.high - weights.low).sum() < LOOSE_WEIGHTS:
            with suppress(OverBudget):
                exact = self.exact_state_weights(self.budget)
                total = sum(exact, fmpq())
                rounded = np.array([nearest_float(weight / total) for weight in exact])
                return normalised(Bounds.around(rounded, UNIT, FLOOR), self.visited_states)
        return weights

    @cached_property
    def weights(self) -> Bounds:
        """They sum to 1."""
        return self.bounds_on_rows(self.state_weights)

    def bounds_on_rows(self, states: Bounds) -> Bounds:
        """Weights of visited states, shared among their pairs if the rows are pairs."""
        if not self.of_actions:
            return states
        chances, error = self.behavior.probabilities, accumulated(self.behavior.roundings + 2)
        low, mid, high = ((part[:, None] * chances).ravel() for part in (states.low, states.mid, states.high))
        return Bounds(np.maximum(low * below(error) - FLOOR, 0), mid, (high * above(error) + FLOOR) * self.visited)

    @cached_property
    def step_factors(self) -> list[Enclosure]:
        """Their product is the target's chain times the discount."""
        discount = nearest_float(self.problem.exact_discount)
        return self.dynamics.chain_factors(self.target, discount, over_pairs=self.of_actions)

    def expected_next(self, values: Array) -> Array:
        """The discounted value of the successor, under the target."""
        for factor in reversed(self.step_factors):
            values = multiply(factor.mid, values)
        return values

    def inflow(self, weights: Array) -> Array:
        """The transpose of `expected_next`."""
        for factor in self.step_factors:
            weights = multiply(factor.mid.T, weights)
        return weights

    @cached_property
    def rewards(self) -> Array:
        by_pair = self.dynamics.expected_rewards
        return by_pair.ravel() if self.of_actions else (by_pair * self.target.probabilities).sum(axis=1)

    @cached_property
    def true_values(self) -> Array:
        """NaN where there are none, or where floating point cannot find them."""
        try:
            values = policy_values(self.dynamics, self.problem.exact_discount, self.target)
        except InputError:
            values = np.full(self.dynamics.states.count, np.nan)
        if not self.of_actions:
            return values
        factor, moves, _ = self.step_factors
        undefined = multiply(moves.mid, np.isnan(values).astype(float)) > 0
        backed_up = self.rewards + multiply(factor.mid, multiply(moves.mid, np.nan_to_num(values)))
        return np.where(undefined, np.nan, backed_up)

    def label(self, row: int) -> dict[str, str | int]:
        if not self.of_actions:
            return {"state": self.dynamics.states.label(row)}
        state, action = divmod(row, self.dynamics.actions.count)
        return {"state": self.dynamics.states.label(state), "action": self.dynamics.actions.label(action)}

    def exact_moves(self, budget: float) -> list[SparseRow]:
        """One row a pair."""
        self._moves = self._moves or pair_rows(self.dynamics, budget)
        return self._moves

    def exact_state_weights(self, budget: float) -> list[fmpq]:
        """Up to a factor."""
        if self.problem.state_weights is not None:
            given = self.problem.state_weights.numbers.row(0)
            return [given.get(state, fmpq()) for state in range(self.problem.n_states)]
        assert self.long_run is not None
        if self._frequencies is None:
            afford("the exact state weights", least_price(self.long_run), budget)  # before the transitions are read
            self._frequencies = exact_frequencies(self.long_run, self.exact_moves(budget), budget)
        return self._frequencies

    def exact_weights(self, budget: float) -> list[fmpq]:
        """Up to a factor."""
        return self.on_rows(dict(enumerate(self.exact_state_weights(budget))))

    def on_rows(self, by_state: SparseRow) -> list[fmpq]:
        """Exact weights of states, shared among their pairs if the rows are pairs."""
        shares = combination(by_state, choice_rows(self.behavior)) if self.of_actions else by_state
        return [shares.get(row, fmpq()) for row in range(len(self.visited))]

"""A discrete log's distinct moves, set against the user's features and policies."""

from functools import cached_property

import numpy as np
from flint import fmpq
from scipy import sparse

from grl_impl.logs.endings import Reading
from grl_impl.logs.legend import legend_for
from grl_impl.logs.outlines import Label, Seen
from grl_impl.logs.question import SAME_RATIO, Question
from grl_impl.logs.replay import Moves
from grl_impl.logs.streams import Step
from grl_impl.logs.tally import Tally
from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import rational
from grl_impl.problems.arrays import from_rows
from grl_impl.problems.distributions import Distributions
from grl_impl.problems.exact_chains import choice_rows, combination
from grl_impl.problems.names import Names
from grl_spec.errors import InputError


class Counted:
    """Arrays run over the moves. A node is a row of features: a state, or else a pair or a state's mean pair."""

    def __init__(self, tally: Tally, question: Question, reading: Reading) -> None:
        self.question, self.averaged, moves = question, tally.averaged, tally.moves()
        kept = np.flatnonzero((moves[3] != Step.RESUMED) | (not reading.drops_resumed))
        sources, actions, successors, steps = (part[kept] for part in moves)
        self.blocks, self.columns = tally.counts[:, kept], {key: row[kept] for key, row in tally.numbers.items()}
        self.counts = self.blocks.sum(axis=0)
        self.ends = (steps == Step.TERMINATED) | ((steps == Step.AT_LIMIT) & (not reading.cuts_at_limit))
        self.labels = tally.states, tally.actions  # `is_terminal`, `state_of` and `action_of` run over these
        self.is_terminal = (np.bincount(sources, minlength=len(tally.states)) == 0) & reading.successor_only_is_terminal
        self.ends |= self.is_terminal[successors] & (steps != Step.TRUNCATED)
        self.goes_on = ~self.ends & np.isin(steps, (Step.GOES_ON, Step.RESUMED))
        self.truncates = bool((~self.ends & ~self.goes_on).any())

        shown, valued = np.union1d(sources, successors), np.union1d(sources, successors[~self.ends])
        labels = [tally.states.gather(codes).to_list() for codes in (shown, valued, np.unique(sources))]
        seen = Seen(labels[0], labels[1], labels[2], tally.actions.gather(np.unique(actions)).to_list())
        self.legend = legend = legend_for(question, seen)
        self.state_of = _positions(legend.states, valued, seen.valued, len(tally.states))
        self.state, self.next_state = self.state_of[sources], self.state_of[successors]
        self.action_of = _positions(legend.actions, np.unique(actions), seen.actions, len(tally.actions))
        self.action = self.action_of[actions]
        self.pair = self.state * legend.actions.count + self.action
        _, self._one_a_pair, self._pair_number = np.unique(self.pair, return_index=True, return_inverse=True)
        self._by_pair = grouping(self._pair_number, len(self._one_a_pair))
        self._by_state = grouping(self.state, legend.states.count)
        known = np.array(legend.states.labels or range(legend.states.count)).astype(str)
        self.unshown = ~np.isin(known, np.array(seen.states).astype(str)) & (legend.listed is None or legend.listed)
        self.unshown[self.state_of[valued]] = False

        self.of_actions, rows = legend.features.of_actions, legend.features.numbers.shape[0]
        self.source = self.pair if self.of_actions else self.state
        self.successor = np.where(self.ends, -1, self.next_state + self.of_actions * rows)

    @cached_property
    def nodes(self) -> sparse.csr_array:
        features = sparse.csr_array(self.legend.features.numbers.floats)
        if not self.of_actions or self.legend.target is None:
            return features
        chances = self.legend.target.probabilities
        choice = chances.ravel(), np.arange(chances.size), np.arange(0, chances.size + 1, chances.shape[1])
        return sparse.csr_array(sparse.vstack([features, sparse.csr_array(choice) @ features]))

    @property
    def knows_behavior(self) -> bool:
        return self.question.is_on_policy or self.legend.behavior is not None or "behavior_prob" in self.columns

    def frequencies(self, counts: Array) -> tuple[Array, Array]:
        """How often each move's pair occurs, and its state. `counts` may have a column for each of several logs."""
        return (self._by_pair @ counts)[self._pair_number], (self._by_state @ counts)[self.state]

    @cached_property
    def target(self) -> Array:
        if self.legend.target is not None:
            return np.asarray(self.legend.target.probabilities.ravel()[self.pair])
        if self.of_actions:
            raise InputError("with features of actions, a log needs a target policy (--target) as a table or a name")
        if self.question.is_on_policy:
            return np.asarray(np.divide(*self.frequencies(self.counts)))
        if "target_prob" not in self.columns:
            raise InputError(
                "a log needs a target policy: give 'target_policy' (--target), such as 'uniform', or 'behavior' for "
                "the policy that made it; or add a column target_prob"
            )
        chances = self.columns["target_prob"]
        if "target_prob" in self.averaged or (chances[self._one_a_pair][self._pair_number] != chances).any():
            raise InputError("target_prob differs between rows of one state and action, so it is of no one policy")
        return chances

    @cached_property
    def ratios(self) -> Array:
        """Not clipped."""
        legend, target = self.legend, self.target
        if self.question.is_on_policy:
            return np.ones(len(target))
        if legend.behavior is not None:
            behavior = legend.behavior.probabilities.ravel()[self.pair]
            for move in np.flatnonzero(behavior == 0)[:1]:
                where = f"{legend.actions.mention(self.action[move])} in {legend.states.mention(self.state[move])}"
                raise InputError(f"the log has {where}, which behavior_policy never takes")
        elif self.question.step.ratio_clip and "behavior_prob" in self.averaged:
            raise InputError("V-trace needs one behavior_prob for each state and action; give it with --behavior")
        else:
            behavior = self.columns.get("behavior_prob", np.divide(*self.frequencies(self.counts)))
        return np.asarray(target / behavior)

    @cached_property
    def uncovered(self) -> float:
        """The share of the target's choices, over the log's states, that fall on actions never tried there."""
        if self.legend.target is None:
            lacking = 1 - np.bincount(self.state[self._one_a_pair], self.target[self._one_a_pair])
            lacking[lacking < SAME_RATIO] = 0
        else:
            untried = self.legend.target.probabilities.copy()
            untried.flat[self.pair] = 0
            lacking = untried.sum(axis=1)
        by_move = lacking[self.next_state] * ~self.ends if self.of_actions else lacking[self.state]
        return float(self.counts @ by_move / self.counts.sum())

    def moves(self) -> Moves:
        features, target = self.legend.features.numbers, self.legend.target
        ratios = np.full(len(self.pair), fmpq(1))
        if self.of_actions:
            assert target is not None
            rows = features.rows()
            means = [combination(choice, rows) for choice in choice_rows(target)]
            features = from_rows(rows + means, features.shape[1])
        elif not self.question.is_on_policy:
            ratios = self._exact(target, "target_prob") / self._exact(self.legend.behavior, "behavior_prob")
        if (clip := self.question.step.ratio_clip) is not None:
            ratios = np.minimum(ratios, np.array(rational(clip)))
        rewards, weights = self.columns.get("reward", np.zeros(len(ratios))), ratios * self.counts.astype(object)
        return Moves(features, self.source, self.successor, self.counts, weights, rewards, self.question.discount)

    def _exact(self, table: Distributions | None, column: str) -> Array:
        """The probability of each move's action: from the table, or else the column, or else the counts."""
        if table is not None:
            rows = {state: table.row(state) for state in np.unique(self.state).tolist()}
            pairs = zip(self.state.tolist(), self.action.tolist(), strict=True)
            return np.array([rows[state].get(action, fmpq()) for state, action in pairs])
        if column in self.columns:
            values, codes = np.unique(self.columns[column], return_inverse=True)
            return np.array([rational(value) for value in values.tolist()])[codes]
        counts = (part.astype(int).tolist() for part in self.frequencies(self.counts))
        return np.array(list(map(fmpq, *counts)))


def grouping(groups: Array, count: int) -> sparse.csc_array:
    """The matrix that adds up the entries of each group."""
    return sparse.csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)), shape=(count, len(groups)))


def _positions(names: Names, codes: Array, labels: list[Label], size: int) -> Array:
    positions = np.full(size, -1)
    positions[codes] = [names.index(label, "the log") for label in labels]
    return positions

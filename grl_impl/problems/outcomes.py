"""Dynamics from transitions listed one a row. Every listed model comes this way, whatever its source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from flint import fmpq
from scipy import sparse

from grl_impl.numerics.matrices import Array, Mask, any_in_rows
from grl_impl.numerics.rationals import LARGEST, Numbers
from grl_impl.problems.distributions import Distributions, read_distributions
from grl_impl.problems.dynamics import ENDING_HINT, Dynamics
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import (
    exact_entries,
    occurring,
    refuse_rows,
    row_starts,
    taken,
    weighted_means,
    with_entries,
    with_numbers,
)
from grl_impl.problems.short_decimals import ONE, in_units, quotients
from grl_spec.errors import InputError

ENDS = -1  # the next state of a transition that ends the episode
MOST_PAIRS = 20_000_000


@dataclass(frozen=True)
class TransitionColumns:
    """Transitions in any order, one a row, which `Problem` takes as `transitions`.

    `state`, `action` and `next_state` hold positions in `states` and `actions`, or `ENDS`. `probability` and
    `reward` are one-dimensional, as `number_columns` makes them; without them they are 1 and 0. A pair with no
    row is unavailable. `place_of(row)` names a row in a message, as in "line 7".
    """

    states: Names
    actions: Names
    state: Array
    action: Array
    next_state: Array
    probability: Numbers | None = None
    reward: Numbers | None = None
    place_of: Callable[[int], str] = "row {}".format
    assumptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Outcomes:
    """Sorted by pair and then by column. The ending is the column after the last state."""

    pair: Array
    column: Array
    probability: Numbers
    reward: Numbers
    n_pairs: int

    def at(self, rows: Array) -> "_Outcomes":
        numbers = taken(self.probability, rows), taken(self.reward, rows)
        return _Outcomes(self.pair[rows], self.column[rows], *numbers, self.n_pairs)

    @cached_property
    def repeats(self) -> Mask:
        """For each row but the first, whether it is the outcome of the row before."""
        return np.asarray((self.pair[1:] == self.pair[:-1]) & (self.column[1:] == self.column[:-1]))

    @cached_property
    def starts(self) -> Array:
        return row_starts(self.pair, self.n_pairs)

    def matrix(self, entries: Numbers, width: int, columns: Array | None = None) -> Numbers:
        """With a row for each pair. Matrices of the same outcomes share their pattern."""
        parts = entries.floats, self.column if columns is None else columns, self.starts
        return replace(entries, floats=sparse.csr_array(parts, shape=(self.n_pairs, width)))


def check_size(n_states: int, n_actions: int) -> None:
    if n_states * n_actions > MOST_PAIRS:
        raise InputError(f"{n_states} states × {n_actions} actions is over the limit of {MOST_PAIRS}")


def from_columns(columns: TransitionColumns, episodic: bool) -> Dynamics:
    states, actions = columns.states, columns.actions
    check_size(states.count, actions.count)
    probability, reward = _checked_numbers(columns)
    pair = _checked_pairs(columns)
    available = occurring(pair, states.count * actions.count).reshape(states.count, actions.count)
    terminal = _terminal_states(columns, probability, ~any_in_rows(available))

    def place_of(index: int) -> str:
        state, action = divmod(index, actions.count)
        return f"the probability of the transitions from {states.mention(state)}, {actions.mention(action)}"

    column = columns.next_state.astype(np.int32)
    column[ending := column == ENDS] = states.count
    can_end = bool(ending.any())
    listed, width = _sorted(_Outcomes(pair, column, probability, reward, available.size)), states.count + can_end
    if listed.repeats.any():  # each gets a column of its own, so that none are merged before their digits are judged
        apart = listed.matrix(listed.probability, len(listed.pair), np.arange(len(listed.pair)))
    else:
        apart = listed.matrix(listed.probability, width)
    checked = read_distributions(apart, place_of, may_lack=episodic, ignored=~available.ravel(), remedy=ENDING_HINT)
    merged = _merged(listed)
    if can_end:
        merged = _with_exact_endings(merged, checked, states.count)
    moves = _moves(merged, checked.complete, states.count, checked.sums if merged is listed else None)
    rewards = merged.matrix(merged.reward, width)
    available[list(terminal)] = True
    notes = (*columns.assumptions, *filter(None, [checked.note]))
    return Dynamics(states, actions, moves, available, rewards, True, terminal, notes)


def _checked_numbers(columns: TransitionColumns) -> tuple[Numbers, Numbers]:
    count = len(columns.state)
    probability, reward = columns.probability or Numbers(np.ones(count)), columns.reward or Numbers(np.zeros(count))
    if not count:
        raise InputError("there are no transitions")
    if any(column.shape != (count,) for column in (columns.action, columns.next_state, probability, reward)):
        raise InputError("the columns of transitions must all have one length")
    for name, floats, least in (("probability", probability.floats, 0), ("reward", reward.floats, -LARGEST)):
        _check_range(name, floats, least, LARGEST, columns.place_of)
    return probability, reward


def _checked_pairs(columns: TransitionColumns) -> Array:
    _check_range("state", columns.state, 0, columns.states.count - 1, columns.place_of)
    _check_range("action", columns.action, 0, columns.actions.count - 1, columns.place_of)
    _check_range("next state", columns.next_state, ENDS, columns.states.count - 1, columns.place_of)
    pair = np.multiply(columns.state, columns.actions.count, dtype=np.int32, casting="unsafe")  # see `MOST_PAIRS`
    return np.add(pair, columns.action, out=pair, casting="unsafe")


def _check_range(name: str, values: Array, least: float, most: float, place_of: Callable[[int], str]) -> None:
    def fault_in(row: int) -> str:
        wanted = "not be negative" if values[row] < 0 == least else f"be from {least:.15g} to {most:.15g}"
        return f"{place_of(row)}: the {name} is {values[row]}, but must {wanted}"

    if not least <= values.min() <= values.max() <= most:
        refuse_rows(~((values >= least) & (values <= most)), fault_in)


def _terminal_states(columns: TransitionColumns, probability: Numbers, without_actions: Mask) -> tuple[int, ...]:
    def fault_in(row: int) -> str:
        successor = columns.states.mention(columns.next_state[row])
        return f"{columns.place_of(row)} leads to {successor}, which has no transitions of its own"

    if without_actions.any():
        stranded = without_actions[columns.next_state] & (columns.next_state != ENDS) & (probability.floats > 0)
        refuse_rows(stranded, fault_in, "; if the episode ends there, set 'terminated' to true")
    return tuple(np.flatnonzero(without_actions).tolist())


def _sorted(listed: _Outcomes) -> _Outcomes:
    """Without the outcomes that cannot happen."""
    pair, column, chances = listed.pair, listed.column, listed.probability.floats
    falls = (pair[1:] < pair[:-1]) | ((pair[1:] == pair[:-1]) & (column[1:] < column[:-1]))
    if not falls.any():
        return listed if chances.min() > 0 else listed.at(chances > 0)
    order = np.argsort(pair.astype(np.int64) << 32 | column, kind="stable")
    return listed.at(order[chances[order] > 0])


def _merged(listed: _Outcomes) -> _Outcomes:
    """Outcomes with one successor add their probabilities, and weigh their rewards by them."""
    if not listed.repeats.any():
        return listed
    first = np.append(True, ~listed.repeats)
    group = first.cumsum() - 1
    sizes = np.bincount(group)
    repeated, members = np.flatnonzero(sizes > 1), np.flatnonzero(sizes[group] > 1)
    lengths, paid = sizes[repeated], taken(listed.reward, members).keys()
    # Short decimals with one reward are added as integers, and only the rest as rationals.
    units, starts = in_units(taken(listed.probability, members), lengths)[1], lengths.cumsum() - lengths
    easy = ~np.isnan(units) & (np.minimum.reduceat(paid, starts) == np.maximum.reduceat(paid, starts))
    probability = with_numbers(taken(listed.probability, first), repeated[easy], Numbers(units[easy] / ONE))
    rest = members[np.repeat(~easy, lengths)]
    totals, means = weighted_means(taken(listed.probability, rest), taken(listed.reward, rest), lengths[~easy])
    probability = with_entries(probability, repeated[~easy], totals)
    reward = with_entries(taken(listed.reward, first), repeated[~easy], means)
    return _Outcomes(listed.pair[first], listed.column[first], probability, reward, listed.n_pairs)


def _with_exact_endings(merged: _Outcomes, checked: Distributions, n_states: int) -> _Outcomes:
    """Dynamics take an ending to be all that the moves lack of 1, so a pair that lists one must sum to 1 exactly.

    If it was rounded it is renormalised. If it falls short, the rest ends the episode too, with no reward.
    """
    ending = merged.column == n_states
    pairs = merged.pair[ending]
    has_moves = np.diff(merged.pair, prepend=-1)[ending] == 0
    to_settle = np.zeros(len(checked.sums), bool)
    to_settle[pairs] = np.where(checked.complete[pairs], has_moves, merged.reward.floats[ending] != 0)
    merged, settled = _with_short_decimals_renormalised(merged, to_settle & checked.complete)
    to_settle[settled] = False
    members = np.flatnonzero(to_settle[merged.pair])
    endings = members[ending[members]]
    chances, paid = exact_entries(merged.probability, members), exact_entries(merged.reward, endings)
    spans = pairwise([0, *(np.flatnonzero(ending[members]) + 1).tolist()])
    for position, (start, stop) in enumerate(spans):
        total = sum(chances[start:stop], fmpq())
        if not checked.complete[merged.pair[endings[position]]]:
            paid[position] *= chances[stop - 1] / (chances[stop - 1] + 1 - total)
        elif total != 1:
            chances[start:stop] = [chance / total for chance in chances[start:stop]]
    probability, reward = with_entries(merged.probability, members, chances), with_entries(merged.reward, endings, paid)
    return replace(merged, probability=probability, reward=reward)


def _with_short_decimals_renormalised(merged: _Outcomes, chosen: Mask) -> tuple[_Outcomes, Array]:
    """Also returns those of the chosen pairs that now sum to 1."""
    members = np.flatnonzero(chosen[merged.pair])
    pairs, lengths = np.unique(merged.pair[members], return_counts=True)
    units, totals = in_units(taken(merged.probability, members), lengths)
    total = np.repeat(totals, lengths)
    rounded = np.abs(total - ONE) > 0
    shares = quotients(units[rounded], total[rounded])
    probability = with_numbers(merged.probability, members[rounded], shares)
    return replace(merged, probability=probability), pairs[~np.isnan(totals)]


def _moves(merged: _Outcomes, complete: Mask, n_states: int, sums: Array | None) -> Distributions:
    """`sums` are those of the merged rows, if they are known."""
    never_ends, ending = complete.copy(), merged.column == n_states
    if ending.any():
        never_ends[merged.pair[ending]] = False
        merged, sums = merged.at(~ending), None
    matrix = merged.matrix(replace(merged.probability, literal=True), n_states)
    rows = read_distributions(matrix, str, may_lack=True, ignored=never_ends, sums=sums)
    return Distributions(matrix, rows.sums, never_ends, np.where(never_ends, 0, rows.lacking))

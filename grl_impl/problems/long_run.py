"""How often a policy is in each state in the long run, restarting after each episode."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import matmul
from typing import Any

import numpy as np

from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.matrices import Array, Mask, densified, is_dense, longest_row, multiply
from grl_impl.numerics.rationals import Numbers
from grl_impl.numerics.rounding import FLOOR, above, accumulated, below, compounded
from grl_impl.numerics.transient import DENSE_STATES, Bounds, expected_visits, stays_sparse
from grl_impl.problems.arrays import expect_shape, read_numbers
from grl_impl.problems.distributions import Distributions
from grl_impl.problems.dynamics import Dynamics, from_arrays
from grl_impl.problems.graph import graph_of
from grl_impl.problems.policies import read_start, uniform
from grl_impl.system.progress import task
from grl_spec.errors import InputError

ANCHOR_ROUNDS = 8
LEAST_MOVE = 2.0**-400
MOST_STEPPING_WORK = 1e11
WIDEST_BOUND = 1e-3  # on the total error of a guess that is returned without its bound


@dataclass(frozen=True)
class LongRun:
    """A policy's chain, sorted by its graph.

    If the chain can enter a closed class it will, sooner or later, and then only those classes have weight.
    Otherwise every episode ends or is cut, and the weights are the visits of one episode.
    """

    dynamics: Dynamics
    policy: Distributions
    start: Distributions | None
    time_limit: int | None
    reachable: Mask
    classes: Array  # the number of each state's closed class, from 0; −1 if it has none that is reached

    @classmethod
    def of(
        cls, dynamics: Dynamics, policy: Distributions, start: Distributions | None, time_limit: int | None
    ) -> "LongRun":
        graph = graph_of(dynamics, policy.support, keep_distances=time_limit is not None)
        classes = graph.closed_classes() if time_limit is None else np.full(dynamics.states.count, -1)
        if start is None:
            _require_independence_of_start(classes, graph.ends, time_limit)
            reachable = classes >= 0
        else:
            reachable = graph.distances_from(start.support[0]) < (time_limit or np.inf)
        closed = reachable & (classes >= 0)
        numbered = np.full(len(classes), -1)
        numbered[closed] = np.unique(classes[closed], return_inverse=True)[1]
        return cls(dynamics, policy, start, time_limit, reachable, numbered)

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1

    @property
    def visited(self) -> Mask:
        return self.classes >= 0 if self.class_count else self.reachable

    def class_totals(self, values: Array) -> Array:
        """For each state, the sum of `values` over its class. The values may be rationals."""
        totals = np.zeros(self.class_count + 1, values.dtype)
        np.add.at(totals, self.classes, values)
        return totals[self.classes]

    def shares(self, visits: Array, class_lengths: Array, arrivals: Array) -> Array:
        """Each class gets the chance of arriving in it, and splits that by the visits of one round trip."""
        shares = np.zeros(len(visits), visits.dtype)
        closed = self.visited
        shares[closed] = visits[closed] / self.class_totals(class_lengths)[closed]
        return shares * self.class_totals(arrivals) if self.class_count > 1 else shares

    def anchors(self, weights: Array) -> Mask:
        """The heaviest state of each closed class."""
        order = np.lexsort((-np.nan_to_num(weights), self.classes))
        first = np.diff(self.classes[order], prepend=-1) > 0
        anchors = np.zeros(len(weights), bool)
        anchors[order[first]] = True
        return anchors

    def frequencies(self, widest: float = 1) -> Bounds:
        """An estimate that is only a guess becomes NaN, unless the widths of its bounds sum to less than `widest`."""
        chain = reduce(matmul, self.dynamics.chain_factors(self.policy)).compacted()
        with np.errstate(all="ignore"), task("Finding the state weights"):  # overflow shows in the bounds
            weights = normalised(visits := self._visits(chain), self.visited)
        if visits.is_guess and not (weights.high - weights.low).sum() < widest:
            return replace(weights, mid=np.where(self.visited, np.nan, 0))
        return weights

    def _visits(self, chain: Enclosure) -> Bounds:
        endings, everywhere = self.dynamics.ending_chances(self.policy), np.ones(len(self.classes), bool)
        if self.class_count == 1:
            return self._round_trips(chain, endings)
        assert self.start is not None
        start = start_bounds(self.start)
        if self.time_limit is not None:
            return _visits_until_cut(chain, start, self.time_limit)
        passing = self.reachable & (self.classes < 0)
        arrivals = expected_visits(chain, endings, start, passing, everywhere, partial(self._ending_error, chain))
        if not self.class_count:
            return arrivals
        trips, error = self._round_trips(chain, endings), accumulated(2 * len(endings) + 2)
        return Bounds(
            np.maximum(self.shares(trips.low, trips.high, arrivals.low) * below(error) - FLOOR, 0),
            self.shares(trips.mid, trips.mid, arrivals.mid),
            self.shares(trips.high, trips.low, arrivals.high) * above(error) + FLOOR,
            is_guess=trips.is_guess or arrivals.is_guess,
        )

    def _round_trips(self, chain: Enclosure, endings: Array) -> Bounds:
        """Visits between two returns to an anchor. A heavy anchor keeps the trip short, and the bound tight."""
        weights, ending_error = self.visited.astype(float), partial(self._ending_error, chain)
        for _ in range(ANCHOR_ROUNDS):
            weights += multiply(chain.mid.T, weights)
        for _ in range(ANCHOR_ROUNDS):
            anchors = self.anchors(weights)
            start = anchors.astype(float)
            trips = expected_visits(chain, endings, Bounds(start, start, start), self.visited, ~anchors, ending_error)
            weights = trips.mid
            if weights.max() < 100 or (len(weights) > DENSE_STATES and trips.is_tight) or np.isnan(weights).all():
                break
        return trips

    def _ending_error(self, chain: Enclosure) -> Array | None:
        """Of each state's chance of ending. None if a move is so unlikely that it may have underflowed."""
        moves, choices = self.dynamics.transitions.numbers.stored, self.policy.probabilities[self.policy.support]
        if moves.min(where=moves > 0, initial=1) * choices.min() < LEAST_MOVE:
            return None
        return np.asarray(2 * chain.accuracy * (self.policy.probabilities * self.dynamics.can_end).sum(axis=1))


def start_bounds(start: Distributions) -> Bounds:
    return Bounds.around(start.probabilities[0], accumulated(start.roundings + 1), FLOOR)


def normalised(weights: Bounds, support: Mask) -> Bounds:
    """Divided by their exact sum. They are known to be zero outside `support`."""
    low, mid, high = (np.where(support, part, 0) for part in (weights.low, weights.mid, weights.high))
    error = accumulated(len(mid) + 1)
    with np.errstate(all="ignore"):
        least = np.fmax(low / high.sum() * below(error) - FLOOR, 0)
        most = np.fmin(high / low.sum() * above(error) + FLOOR, 1) * support
        return Bounds(least, mid / mid.sum(), most)


def _visits_until_cut(chain: Enclosure, start: Bounds, limit: int) -> Bounds:
    """The sum of start·Pᵗ over t < limit. Nothing is subtracted, so the error follows from a count."""
    size, matrix, total = len(start.mid), chain.mid.T, np.zeros(len(start.mid))
    if limit > 10 * size and not stays_sparse(matrix):
        power, block = densified(matrix), start.mid  # P to the 2ʲ, and the first 2ʲ terms
        for bit in reversed(f"{limit:b}"):
            total = block + multiply(power, total) if bit == "1" else total
            power, block, matrix = multiply(power, power), block + multiply(power, block), power
    elif limit * matrix.size > MOST_STEPPING_WORK:
        raise InputError(f"time_limit {limit} is too long for a model of this size; give state_weights")
    else:
        for _ in range(limit):
            total = start.mid + multiply(matrix, total)
    each_step = compounded(chain.accuracy, accumulated(longest_row(matrix) + 1))
    start_error = float(np.max((start.high - start.low - 4 * FLOOR) / start.high))
    # No term passes through more than `limit` steps; the factor 2 turns the error around, relative to `total`.
    error = 2 * compounded(float(np.expm1(limit * each_step)), start_error)
    return Bounds.around(total, error if error < 0.5 else np.inf, 4.0 * limit**2 * size * FLOOR)


def _require_independence_of_start(classes: Array, ends: Mask, time_limit: int | None) -> None:
    closed = len(np.unique(classes[classes >= 0]))
    if time_limit is not None:
        cause = "episodes are cut by the time limit"
    elif ends.any():
        cause = "episodes end"
    elif closed > 1:
        cause = f"the chain has {closed} closed classes"
    else:
        return
    raise InputError(f"{cause}, so how often each state is visited depends on the start: give 'start' (--start)")


def stationary_distribution(transitions: Any, start: Any = None) -> Array:
    """The long-run frequencies of a Markov chain, from its dense or sparse [state][next state] matrix.

    `start` is needed only if the chain has several closed classes.
    """
    moves = read_numbers(transitions, "transitions", signed=False)
    count = moves.shape[0] if moves.shape else 0
    expect_shape(moves, "transitions", {"[state][next state]": (count, count)})
    if is_dense(moves.floats):
        written = None if moves.written is None else moves.written[:, None]
        moves = Numbers(moves.floats[:, None], written, moves.literal, moves.precision)
    dynamics = from_arrays(moves, None, None, False, None, None)
    run = LongRun.of(dynamics, uniform(dynamics), read_start(start, dynamics.states), None)
    if not np.isfinite(weights := run.frequencies(widest=WIDEST_BOUND).mid).all():
        raise InputError(
            "transitions: the chain's frequencies span more than the range of floating point, "
            f"or it mixes too slowly for their error to be bounded by {WIDEST_BOUND:g}"
        )
    return weights

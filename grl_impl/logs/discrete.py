"""What a log of discrete states shows.

The process is estimated with each state's own frequencies of actions in place of the behaviour's probabilities. That
has the same limit and less noise, and every resampled log is then an MDP, so what is true of all MDPs holds for it.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from grl_impl.logs.confidence import (
    BATCHES,
    BLOCKS,
    FEWEST_STARTS,
    MISSED_EVENTS,
    MOST_WEIGHTS,
    Obstacle,
    Sample,
    outlying,
)
from grl_impl.logs.counted import Counted, grouping
from grl_impl.logs.moments import span_of
from grl_impl.logs.question import INDEPENDENT_NOTE, ON_POLICY_NOTE, SAME_RATIO, Evidence
from grl_impl.logs.shuffled import Flows
from grl_impl.logs.streams import Links
from grl_impl.numerics.matrices import Array, densified
from grl_impl.numerics.rationals import nearest_float

MOST_ENTRIES = 5_000_000  # of the features, which the test holds dense
MOST_SPANNED = 2000  # features, whose rank is found from their Gram matrix
SLOW_MODES = 4
MOST_DRIFT = 30  # as a logarithm: no log has e³⁰ rows
CHAINED_NOTE = "the rows are out of order, so their dependence is estimated from the chain that their counts give"


class DiscreteLog:
    def __init__(self, counted: Counted, links: Links, is_shuffled: bool) -> None:
        self._log, self._links, self._step = counted, links, counted.question.step
        batches = sparse.csr_array(np.repeat(np.eye(BATCHES), BLOCKS // BATCHES, axis=1)) @ counted.blocks
        self._by_move, self._is_shuffled = sparse.csr_array(batches.T), is_shuffled
        flows = Flows(counted.state, counted.next_state, counted.goes_on, self._by_move) if is_shuffled else None
        are_drawn = flows is not None and not flows.could_be_runs
        self._drift = None if flows is None or are_drawn else flows.drift()
        starts = counted.counts[~counted.goes_on | are_drawn].sum()
        self._reach: Obstacle = "unlisted" if counted.legend.listed is None else "short"
        if counted.unshown.any() and starts < FEWEST_STARTS:
            self._reach = "unvisited"

    def evidence(self) -> Evidence:
        log, features = self._log, self._log.nodes[: self._log.legend.features.numbers.shape[0]]
        is_on_policy = bool(np.abs(log.ratios - 1).max() <= SAME_RATIO and log.knows_behavior and not log.uncovered)
        rank = self._basis.shape[1] if features.shape[1] <= MOST_SPANNED else None
        weights = (rank or 0) * len(self._step.learner.spans)
        is_testable = 0 < weights <= MOST_WEIGHTS and self._log.nodes.shape[0] * (rank or 0) <= MOST_ENTRIES
        return Evidence(
            rows=int(log.counts.sum()),
            n_features=features.shape[1],
            rank=rank,
            reach=self._reach,
            uncovered=log.uncovered,
            has_cuts=log.truncates or bool(self._links.breaks),
            is_on_policy=is_on_policy,
            is_aggregation=bool((features.data == 1).all() and np.diff(features.indptr).max() <= 1),
            averaged=log.averaged,
            notes=(*log.legend.notes, *self._notes()),
            sample=self._sample if is_testable else None,
            moves=log.moves,
        )

    def _notes(self) -> list[str]:
        log, notes = self._log, []
        if log.question.is_on_policy:
            notes.append(ON_POLICY_NOTE)
        elif not log.knows_behavior and not log.of_actions:
            notes.append("the log has no behavior_prob, so the behaviour is estimated from each state's counts")
        if self._is_shuffled:
            notes.append(INDEPENDENT_NOTE if self._drift is None else CHAINED_NOTE)
        if log.averaged:
            notes.append(f"like rows differ in {' and '.join(sorted(log.averaged))}, and are averaged in doubles")
        if log.unshown.any():
            notes.append(f"{log.unshown.sum():,} of {len(log.unshown):,} listed states never occur in the log")
        return notes

    def _span(self, nodes: Array) -> Array:
        rows = self._log.nodes[nodes]
        return span_of(densified(rows.T @ rows))

    @cached_property
    def _basis(self) -> Array:
        return self._span(np.unique(self._log.source))

    def _sample(self) -> Sample:
        log, rows, size = self._log, int(self._log.counts.sum()), self._log.nodes.shape[0]
        points, discount, moves = self._log.nodes @ self._basis, nearest_float(log.question.discount), len(log.source)
        order, state = np.argsort(log.source, kind="stable"), np.unique(log.state, return_inverse=True)[1]
        successors, lengths = np.maximum(log.successor, 0)[order], np.bincount(log.source, minlength=size)
        by_source, onward = grouping(log.source, size), discount * ~log.ends[:, None]

        def products(weights: Array) -> list[Array]:
            """From weights [move][draw]. The draws' chains are stacked into one matrix."""
            draws = weights.shape[1]
            pattern = np.tile(successors, draws), np.cumulative_sum(np.tile(lengths, draws), include_initial=True)
            chains = sparse.csr_array(((weights * onward)[order].T.ravel(), *pattern), shape=(draws * size, size))
            own = (by_source @ weights).T[:, :, None] * points
            return [points.T @ own, points.T @ (chains @ points).reshape(own.shape)]

        def moments(batch_weights: Array) -> Array:
            weights = batch_weights.T
            counts = self._by_move @ weights
            if self._drift is not None:  # by other weights, since rows that were drawn singly have both kinds of noise
                change = self._drift @ (np.roll(weights, 1, axis=0) / weights.mean(axis=0) - 1)
                counts *= np.exp(change.clip(-MOST_DRIFT, MOST_DRIFT))[state]
            counts /= counts.sum(axis=0)
            plain = products(counts) if self._step.needs_plain_moments else []
            return np.stack(products(counts * self._estimated_ratios(counts)) + plain, axis=1)

        visits = log.blocks @ by_source.T
        # A node that few blocks have may well be due several more stays, each as long as its mean one.
        stays, possible = (visits > 0).sum(axis=0), self._possible_nodes()
        rare = float((visits.sum(axis=0) / np.maximum(stays, 1))[stays <= MISSED_EVENTS].sum())
        largest_ratio = max(float(self._estimated_ratios(log.counts[:, None]).max()), 1)
        is_finding = bool((stays == 1).any() or log.uncovered)
        return Sample(
            rows=rows,
            moments=moments,
            draw_entries=max(moves, points.size),
            series=_slow_modes(visits),
            extremes=outlying(points[possible], moments(np.ones((1, BATCHES)))[0, 0]),
            discount=discount,
            unseen=MISSED_EVENTS * (largest_ratio + rare) / rows,
            uncovered=0 if log.of_actions else log.uncovered,
            unexplored=is_finding and self._span(possible).shape[1] > self._basis.shape[1],
            reach=self._reach,
        )

    def _possible_nodes(self) -> Array:
        """Those that a longer log could update or bootstrap from: all but the states that it shows to be terminal."""
        log = self._log
        states = np.union1d(log.state, np.flatnonzero(log.unshown))
        if log.of_actions:
            count = log.legend.actions.count
            states = (states[:, None] * count + np.arange(count)).ravel()
        return np.union1d(states, log.successor[~log.ends])

    def _estimated_ratios(self, counts: Array) -> Array:
        """From counts [move][draw]."""
        log, ratios = self._log, np.ones(counts.shape)
        if not (log.of_actions or log.question.is_on_policy):
            of_pair, of_state = log.frequencies(counts)
            ratios = log.target[:, None] * of_state / of_pair
        if self._step.ratio_clip is None:
            return ratios
        excess = (log.ratios[:, None] if log.knows_behavior else ratios) / float(self._step.ratio_clip)
        return np.asarray(ratios / np.maximum(excess, 1))


def _slow_modes(visits: sparse.csr_array) -> Array:
    """The principal components of the blocks' frequencies, each node's relative to its sampling noise."""
    sizes, totals = np.maximum(visits.sum(axis=1), 1), np.maximum(visits.sum(axis=0), 1)
    shares = sparse.diags_array(1 / sizes) @ visits @ sparse.diags_array(totals**-0.5)
    centre, products = np.eye(BLOCKS) - 1 / BLOCKS, densified(shares @ shares.T)
    values, vectors = np.linalg.eigh(centre @ products @ centre)
    modes: Array = vectors[:, -SLOW_MODES:][:, values[-SLOW_MODES:] > 1e-9 * products.trace()]
    return modes

"""What a log shows through the sums of its rows, as one of vectors must."""

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import add

import numpy as np

from grl_impl.logs.confidence import BATCHES, BLOCKS, MISSED_EVENTS, MOST_WEIGHTS, Sample, outlying
from grl_impl.logs.endings import Reading
from grl_impl.logs.moments import span_of
from grl_impl.logs.question import INDEPENDENT_NOTE, SAME_RATIO, Evidence, Question, Summed
from grl_impl.logs.replay import Moves
from grl_impl.logs.streams import Links, Step
from grl_impl.logs.sums import Sums
from grl_impl.numerics.enclosure import Enclosure, Magnitude
from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import Numbers, nearest_float
from grl_impl.numerics.rounding import FLOOR, accumulated

ROUNDINGS_IN_A_TERM = 10**8  # far more than go into any ratio, even from a policy over millions of actions


class ContinuousLog:
    def __init__(self, sums: Sums, links: Links, question: Question, reading: Reading) -> None:
        self._sums, self._links, self._reading, self._question = sums, links, reading, question
        self._discount = nearest_float(question.discount)
        self._statistics = np.zeros((BLOCKS, 2 + 2 * sums.width))
        for (kind, block), statistics in sums.statistics.items():
            self._statistics[block] += statistics * self._keeps(kind)
        self._sizes, self._ratio_sums = self._statistics[:, :2].T.reshape(2, BATCHES, -1).sum(axis=2)
        self._rows = int(self._sizes.sum())

    def _keeps(self, kind: Step) -> bool:
        return kind != Step.RESUMED or not self._reading.drops_resumed

    def evidence(self, notes: tuple[str, ...]) -> Evidence:
        sums, rank, question = self._sums, self._basis.shape[1], self._question
        cuts = sums.by_step[0, Step.TRUNCATED] + sums.by_step[0, Step.AT_LIMIT] * self._reading.cuts_at_limit
        return Evidence(
            rows=self._rows,
            n_features=sums.width,
            rank=rank,
            reach="unlisted",
            uncovered=self._uncovered,
            has_cuts=bool(cuts or self._links.breaks),
            is_on_policy=max(abs(ratio - 1) for ratio in sums.ratio_range) <= SAME_RATIO,
            is_aggregation=False,
            averaged=frozenset(),
            notes=(*notes, *[INDEPENDENT_NOTE] * (2 * self._links.breaks > self._rows)),
            sample=self._sample if 0 < rank * len(question.step.learner.spans) <= MOST_WEIGHTS else None,
            moves=None if sums.held is None else self._moves,
            summed=self._summed,
        )

    @cached_property
    def _uncovered(self) -> float:
        """Ratios average to the share of the target's choices that the behaviour makes. Noise is no shortfall."""
        mean = self._ratio_sums.sum() / self._rows
        error = np.linalg.norm(self._ratio_sums - mean * self._sizes) / self._rows
        return float(1 - mean) if 1 - mean > max(3 * error, SAME_RATIO) else 0.0

    @cached_property
    def _basis(self) -> Array:
        """From the rows' own Gram matrix if it is at hand. Rows whose ratio is zero update nothing otherwise."""
        kept = (moments[-2] for (kind, _), moments in self._sums.moments.items() if self._keeps(kind))
        return span_of(sum(kept, np.zeros((self._sums.width,) * 2)))

    def _parts(self) -> Iterator[tuple[int, Array]]:
        """Sums of moments as this reading has them, each with its batch."""
        for (kind, batch), moments in self._sums.moments.items():
            part = moments * self._keeps(kind)
            part[1::2] *= self._discount * (kind != Step.AT_LIMIT or self._reading.cuts_at_limit)
            yield batch, part

    def _summed(self) -> Summed:
        """By Cauchy–Schwarz, the terms of entry i, j come to at most √Σρxᵢ² (√Σρxⱼ² + √Σρx′ⱼ²) in size."""
        total = reduce(add, (part for _, part in self._parts()))
        own, later = (np.sqrt(squares + FLOOR) for squares in (total[0].diagonal(), self._sums.successor_squares))
        error = accumulated(self._rows + ROUNDINGS_IN_A_TERM)
        sizes = Magnitude.of(np.outer(own, own + later) / self._rows, 2 * error, nonnegative=True)
        return Summed(Enclosure((total[0] - total[1]) / self._rows, sizes, error), self._basis)

    def _sample(self) -> Sample:
        basis, sizes, sums = self._basis, self._sizes, self._sums
        batches = np.zeros((BATCHES, 2 + 2 * self._question.step.needs_plain_moments, *[basis.shape[1]] * 2))
        for batch, part in self._parts():
            batches[batch] += basis.T @ part @ basis

        def moments(weights: Array) -> Array:
            return np.asarray(np.tensordot(weights / (weights @ sizes)[:, None], batches, 1))

        assert sums.extremes is not None
        points = sums.extremes @ basis
        return Sample(
            rows=self._rows,
            moments=moments,
            draw_entries=batches[0].size,
            series=self._statistics[:, 2:] / np.maximum(self._statistics[:, :1], 1),
            extremes=outlying(points, moments(np.ones((1, BATCHES)))[0, 0]),
            discount=self._discount,
            unseen=MISSED_EVENTS * max(sums.ratio_range[1], 1) / self._rows,
            uncovered=self._uncovered,
            unexplored=not np.allclose(points @ basis.T, sums.extremes, rtol=0, atol=1e-5 * abs(sums.extremes).max()),
            reach="unlisted",
        )

    def _moves(self) -> Moves:
        assert self._sums.held is not None
        columns = [np.concatenate(column) for column in zip(*self._sums.held, strict=True)]
        kept = (columns[-1] != Step.RESUMED) | self._keeps(Step.RESUMED)
        x, onward, weights, rewards, steps = (column[kept] for column in columns)
        ends = (steps == Step.TERMINATED) | ((steps == Step.AT_LIMIT) & (not self._reading.cuts_at_limit))
        sources, counts = np.arange(len(x)), np.ones(len(x), int)
        successors = np.where(ends, -1, sources + len(x))
        return Moves(
            Numbers(np.vstack([x, onward])), sources, successors, counts, weights, rewards, self._question.discount
        )

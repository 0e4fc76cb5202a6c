"""The verdict about the process that made a log. It is a statistical test, and never a proof.

The log is cut into consecutive batches, which are reweighted at random to give matrices that it might as well have
come from. A verdict must hold for nearly all of them, also after the worst of what the log may have missed is added.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from grl_impl.logs.moments import OneStep
from grl_impl.numerics.matrices import Array
from grl_impl.system.progress import tracked
from grl_spec.verdict import Verdict

CONFIDENCE = 0.95
BLOCKS = 128  # in which mixing is judged
BATCHES = 32  # of consecutive blocks, which are taken as independent
DRAWS = 200
SPARED_DRAWS = 2  # at each end of an interval
# Gamma weights of this shape have twice the bootstrap's variance. That pays for estimating the variance from few
# batches, for what correlation is left between them, and for choosing the eigenvalue after seeing the log.
WEIGHT_SHAPE = 0.5
# Between neighbouring blocks: four standard errors of none. A block then lasts about two relaxation times.
MOST_CORRELATION = 0.35
MISSED_EVENTS = 3  # what happens this often in a log of some length is missed by one such log in e³ = 20
EXTREMES = 24
ROUNDING = 1e-13  # of the matrix's norm
MOST_WEIGHTS = 300  # the test finds the eigenvalues of five hundred matrices
MOST_KEPT = 2**14  # entries of the moments of one draw
GROUP_ENTRIES = 2**16  # draws are made together, in groups whose arrays stay in the cache

Obstacle = Literal[
    "short", "unlisted", "unvisited", "mixing", "noise", "unseen", "uncovered", "unexplored", "size", "idle"
]

# A log that has not left one region looks like the whole of another process, so a verdict needs an assumption on how
# seldom a region that lasts long is entered. Such a region is then missed by one log in 20 of MISSED_EVENTS times that.
RAREST_REGION = 1000  # steps, if nothing says that there is one
RAREST_LISTED = 10_000  # steps, for states that the user's tables say there are
RAREST_EPISODE = 100  # or else so many fresh starts, since each is another try at reaching them
FEWEST_ROWS: dict[Obstacle, int] = {
    "short": BLOCKS,  # no region is left, but each block needs a row
    "unlisted": MISSED_EVENTS * RAREST_REGION,
    "unvisited": MISSED_EVENTS * RAREST_LISTED,
}
FEWEST_STARTS = MISSED_EVENTS * RAREST_EPISODE


@dataclass(frozen=True)
class Sample:
    """What the test needs of a log. Features are in an orthonormal basis of the span of those that were updated."""

    rows: int
    moments: Callable[[Array], Array]  # [draw][moment][feature][feature], from weights [draw][batch]
    draw_entries: int  # of the largest array that one draw needs on the way
    series: Array  # [block][statistic]: slow summaries of where the process is
    extremes: Array  # [point][feature]: the most outlying features
    discount: float
    unseen: float  # the weight of what the log may have missed
    uncovered: float  # the weight of the target's actions that were never tried
    unexplored: bool  # whether the log may yet reach features outside the span
    reach: Obstacle  # which of FEWEST_ROWS applies


@dataclass(frozen=True)
class Judgement:
    """`margin` is positive for a matrix that converges: see `margins`. `theorem` is one that the log's facts meet."""

    verdict: Verdict
    margin: float | None = None
    interval: tuple[float, float] | None = None
    obstacles: tuple[Obstacle, ...] = ()
    more_rows: int | None = None
    block_correlation: float | None = None
    theorem: str | None = None


def judge(sample: Sample, step: OneStep) -> Judgement:
    test = _Test(sample, step)
    draws = test.draws(0)
    low, high = _interval(draws)
    verdict: Verdict = "converges" if test.margin > 0 else "diverges"
    correlation = block_correlation(sample.series)
    # For each obstacle, how many times longer the log must be to clear it.
    growth: dict[Obstacle, float] = {}
    if sample.rows < FEWEST_ROWS[sample.reach]:
        growth[sample.reach] = FEWEST_ROWS[sample.reach] / sample.rows
    if correlation > MOST_CORRELATION:  # it is about 1/(1 + y), in blocks that last y relaxation times
        growth["mixing"] = 3 * correlation / max(1 - correlation, 1 / BLOCKS)
    if verdict == "converges" and sample.unexplored:
        growth["unexplored"] = 4
    missed = test.worst_missed()
    noise = max(high[0] - test.margin, test.margin - low[0])
    needed = _growth(abs(test.margin), noise, abs(test.margins(test.estimate + missed)[0] - test.margin))
    if not test.is_clear(draws):
        growth["noise"] = needed
    elif not (test.keeps_sign(test.estimate + missed) and (growth or test.survives(missed))):
        growth["uncovered" if sample.uncovered > sample.unseen else "unseen"] = needed
    return Judgement(
        "undecided" if growth else verdict,
        test.margin,
        (float(low[0]), float(high[0])) if growth.keys() <= {"noise"} else None,
        tuple(growth),
        _rounded_up(sample.rows * (max(growth.values()) - 1)) if growth else None,
        correlation,
    )


def block_correlation(series: Array) -> float:
    """The largest correlation of a statistic between one block and the next."""
    centred = series - series.mean(axis=0)
    squares = (centred**2).sum(axis=0)
    varies = squares > ROUNDING * (series**2).sum(axis=0)
    return float(((centred[1:] * centred[:-1]).sum(axis=0)[varies] / squares[varies]).max(initial=0))


def outlying(points: Array, gram: Array) -> Array:
    """A few of the points: the farthest from the origin and from each other, by the Mahalanobis distance."""
    values, vectors = np.linalg.eigh(gram)
    white = points @ (vectors / np.sqrt(np.maximum(values, ROUNDING * values[-1] + np.finfo(float).tiny)))
    distances, chosen = (white**2).sum(axis=1), list[int]()
    while len(chosen) < EXTREMES and distances.max() > 0:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, ((white - white[chosen[-1]]) ** 2).sum(axis=1))
    return np.asarray(points[chosen])


class _Test:
    def __init__(self, sample: Sample, step: OneStep) -> None:
        self._sample, self._step = sample, step
        weights = np.random.default_rng(0).gamma(WEIGHT_SHAPE, size=(DRAWS, BATCHES))
        self.estimate = sample.moments(np.ones((1, BATCHES)))[0]
        self._group = max(1, GROUP_ENTRIES // max(sample.draw_entries, self.estimate.size))

        def drawn(first: int) -> Array:
            return sample.moments(weights[first : first + self._group])

        self._drawn = cache(drawn) if self.estimate.size <= MOST_KEPT else drawn  # each is needed twice
        matrix = step.matrix(self.estimate)
        self._orientation = np.linalg.slogdet(matrix)[0] if step.learner.kind == "solve" else 1
        self._rounding = ROUNDING * float(np.linalg.norm(matrix))
        self.margin = float(self.margins(self.estimate)[0])

    def margins(self, moments: Array) -> Array:
        """Ascending: the eigenvalues' real parts, or 1 − |λ| for a map. For a solver, how far A is from singular.

        Any leading axes of `moments` are kept.
        """
        matrix, kind = self._step.matrix(moments), self._step.learner.kind
        is_finite = np.expand_dims(np.isfinite(matrix).all(axis=(-2, -1)), -1)  # a long period can overflow
        matrix = np.where(is_finite[..., None], matrix, 0)
        if kind == "solve":
            signs = np.linalg.slogdet(matrix)[0] * self._orientation
            margins = signs[..., None] * np.linalg.svdvals(matrix)[..., -1:]
        else:
            values = np.linalg.eigvals(matrix)
            margins = np.sort(values.real if kind == "flow" else 1 - np.abs(1 - values))
        return np.where(is_finite, margins, -np.finfo(float).max / 4)

    def draws(self, added: Array | int) -> Array:
        groups = tracked(range(0, DRAWS, self._group), "Resampling the log")
        return np.concatenate([self.margins(self._drawn(first) + added) for first in groups])

    def is_clear(self, draws: Array) -> bool:
        """Noise scatters a cluster of eigenvalues near zero to both sides, so that some is unstable in every draw.

        An unstable one therefore counts only if it keeps apart from those to its right, or far from the axis.
        """
        low, high = _interval(draws)
        if self.margin > 0:
            return bool(min(low[0], self.margin) > self._rounding)
        apart = (high < -self._rounding) & (high < np.append(low[1:], np.inf))
        top = max(high[0], self.margin)
        return bool(apart.any() or top < -2 * (top - low[0]) - self._rounding)

    def keeps_sign(self, moments: Array) -> bool:
        return bool(self.margins(moments)[0] * self.margin > 0)

    def survives(self, missed: Array) -> bool:
        low, high = _interval(self.draws(missed))
        return bool(low[0] > self._rounding if self.margin > 0 else high[0] < -self._rounding)

    def worst_missed(self) -> Array:
        """The moments of the move between outlying features that does the verdict most harm, at the unseen weight."""
        sample, side = self._sample, math.copysign(1, self.margin)
        sources = sample.extremes
        successors = np.vstack([sources * sample.discount, np.zeros(sources.shape[1])])

        def moves(x: Array, later: Array) -> Array:
            pair = [x[:, :, None] * other[:, None] for other in (x, later)]
            return np.asarray(np.stack(pair * (len(self.estimate) // 2), axis=1) * (sample.unseen + sample.uncovered))

        def worst(x: Array, later: Array) -> tuple[Array, Array]:
            x, later = np.broadcast_arrays(x, later)
            groups = (slice(first, first + self._group) for first in range(0, len(x), self._group))
            left = [side * self.margins(self.estimate + moves(x[group], later[group]))[:, 0] for group in groups]
            found = [np.concatenate(left).argmin()]
            return x[found], later[found]

        x = sources[:1]
        for _ in range(2):
            x, later = worst(sources, worst(x, successors)[1])
        return np.asarray(moves(x, later)[0])


def _interval(draws: Array) -> tuple[Array, Array]:
    ordered = np.sort(draws, axis=0)
    return ordered[SPARED_DRAWS], ordered[-1 - SPARED_DRAWS]


def _growth(margin: float, noise: float, missed: float) -> float:
    """The factor f with noise/√f + missed/f = ⅔ of the margin. One lost in the noise is taken as a quarter of it."""
    room = max(margin, noise / 4, missed / 1000, np.finfo(float).tiny) * 2 / 3
    noise, missed = noise / room, missed / room
    return max(((noise + math.sqrt(noise**2 + 4 * missed)) / 2) ** 2, 2)


def _rounded_up(rows: float) -> int:
    unit = 10 ** max(len(str(int(rows))) - 2, 0)
    return int(math.ceil(rows / unit) * unit)

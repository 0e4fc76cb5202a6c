"""The values of one parameter at which a learner converges, with proof."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import accumulate, groupby, pairwise, takewhile
from typing import Any, Literal

import numpy as np

from grl_impl.learners.base import Learner
from grl_impl.numerics.budget import DEFAULT_BUDGET, OverBudget, afford
from grl_impl.problems.problem import Problem
from grl_impl.stability.sweeps.arithmetics import SharpArithmetic, TaylorArithmetic
from grl_impl.stability.sweeps.axes import Axis, NotCovered, Outcome, Setting, read_axis
from grl_impl.stability.sweeps.boxes import box_price, interval_verdicts
from grl_impl.stability.sweeps.exact import ExactSweep
from grl_impl.stability.sweeps.family import Family
from grl_impl.stability.sweeps.forms import CONVERGES, DIVERGES, OPEN
from grl_impl.stability.sweeps.pieces import Piece, Point, merged
from grl_impl.system.parallel import check_executor, mapped
from grl_impl.system.progress import task

ENCLOSURE_WIDTH = Fraction(1, 10**10)
NARROWEST_BOX = ENCLOSURE_WIDTH / 64
TINY_SPAN = 1e-8
ROUNDING_GAP = 1e-4  # a wider gap is not the work of rounding
MOST_GAPS = 4
NEIGHBOURS = 8
QUICK_SHARE = 0.1  # of the budget, for a first exact attempt
OUTCOMES: dict[int, Outcome] = {CONVERGES: "converges", DIVERGES: "diverges", OPEN: "undecided"}

Interval = tuple[Fraction, Fraction]
Part = tuple[Fraction, Fraction, int]  # with its verdict
Method = Literal["exact", "intervals", "each value"]


@dataclass(frozen=True, repr=False)
class Sweep:
    """`pieces` cover the range from left to right, each with a proved outcome or as "undecided".

    `converges_beyond` is True if convergence is proved at every value above the range, False if that is
    disproved, and None if it is not known or there are no such values.
    """

    problem: Problem
    learner: Learner
    axis: Axis
    pieces: tuple[Piece, ...]
    method: Method
    converges_beyond: bool | None = None
    notes: tuple[str, ...] = ()

    @property
    def converges_on(self) -> list[tuple[float, float]]:
        return self.intervals("converges")

    @property
    def undecided_on(self) -> list[tuple[float, float]]:
        """It includes the narrow gaps that enclose a threshold."""
        return self.intervals("undecided")

    @property
    def thresholds(self) -> list[Point]:
        """Where convergence starts or stops inside the range: exactly, or else as an enclosure of such a value."""
        decided = [piece for piece in self.pieces if piece.outcome in ("converges", "diverges")]
        changes = [(before, after) for before, after in pairwise(decided) if before.outcome != after.outcome]
        if self.axis.is_whole:
            return [before.high if before.outcome == "converges" else after.low for before, after in changes]
        points = (a.high if a.high == b.low else Point(a.high.low, b.low.high) for a, b in changes)
        return list(dict.fromkeys(points))

    def intervals(self, outcome: Outcome) -> list[tuple[float, float]]:
        number = round if self.axis.is_whole else float
        return [(number(float(p.low)), number(float(p.high))) for p in self.pieces if p.outcome == outcome]

    def __repr__(self) -> str:
        return f"<Sweep of {self.axis.name} on {self.problem.name!r}: converges on {self.converges_on}>"


def sweep(
    problem: Problem,
    learner: Learner | None = None,
    *,
    vary: str,
    between: Sequence[Any] | None = None,
    budget: float = DEFAULT_BUDGET,
    exact_budget: float | None = None,
    executor: Executor | None = None,
) -> Sweep:
    """Where the learner, by default TD(0), converges as one parameter varies. Nothing is read off a grid.

    `vary` is "discount", "lambda", "ridge", "step-ratio", "beta", "n", "period" or "mix", and `between` is its
    range. `budget` is about how many seconds each method may take; what is then left is "undecided".
    `exact_budget`, as `analyze` calls it, takes its place if given.
    An `executor` shares out the intervals or the whole numbers, and changes no result.
    """
    check_executor(executor)
    setting = Setting.read(problem, learner, budget if exact_budget is None else exact_budget)
    axis = read_axis(vary, setting.learner, between)
    family = Family(setting, [axis])
    blank = Sweep(problem, setting.learner, axis, (), "each value", notes=setting.notes_on([axis]))
    if axis.is_whole:
        return _at_each_value(blank, family, executor)
    found = _exactly(blank, family, QUICK_SHARE * setting.budget) or _by_intervals(blank, family, executor)
    if any(piece.outcome == "undecided" and not is_narrow(piece) for piece in found.pieces):
        found = _exactly(blank, Family(setting, [axis]), setting.budget) or found
    first, last = (_decided_at(setting, axis, end) for end in (axis.low, axis.high))
    return replace(found, pieces=merged([first, *found.pieces, last]))


def is_narrow(piece: Piece) -> bool:
    return piece.high.high - piece.low.low <= ENCLOSURE_WIDTH


def _decided_at(setting: Setting, axis: Axis, value: Fraction) -> Piece:
    return Piece(Point.at(value), Point.at(value), setting.outcome_at({axis.key: value}))


def _exactly(blank: Sweep, family: Family, budget: float) -> Sweep | None:
    axis, beyond = blank.axis, None
    try:
        with task("Sweeping exactly"):
            exact = ExactSweep(family, axis, budget)
            pieces = tuple(exact.pieces(axis.low, axis.high))
    except (OverBudget, NotCovered):
        return None
    with suppress(OverBudget):
        beyond = exact.converges_above(axis.high) if axis.is_unbounded else None
    return replace(blank, pieces=pieces, method="exact", converges_beyond=beyond)


def _by_intervals(blank: Sweep, family: Family, executor: Executor | None) -> Sweep:
    axis, parts = blank.axis, []
    found, notes = _halved(family, TaylorArithmetic, (axis.low, axis.high), executor)
    gaps = [part for part in found if part[2] == OPEN and ENCLOSURE_WIDTH < part[1] - part[0] < ROUNDING_GAP]
    for part in found:  # a gap that rounding has left may close further with sharper constants
        parts += _halved(family, SharpArithmetic, part[:2], executor)[0] if part in gaps[:MOST_GAPS] else [part]
    pieces = merged(
        # A proof covers the ends of its interval, but those of the whole range are left to the engine.
        Piece(Point.at(a), Point.at(b), OUTCOMES[v], v != OPEN and a > axis.low, v != OPEN and b < axis.high)
        for a, b, v in parts
    )
    return replace(blank, pieces=pieces, method="intervals", notes=blank.notes + notes)


def _halved(
    family: Family, arithmetic: type[TaylorArithmetic], whole: Interval, executor: Executor | None
) -> tuple[list[Part], tuple[str, ...]]:
    """Halves each interval until it has a proof. Gives the longest parts with one verdict, in order, and notes."""
    pending, spent, budget = {whole}, 0.0, family.setting.budget
    parts, notes = list[Part](), tuple[str, ...]()
    try:
        with task("Sweeping") as report:
            while batch := _most_promising(pending):
                afford("the proofs over intervals", spent := spent + len(batch) * box_price(family), budget)
                verdicts = interval_verdicts(family, arithmetic, np.array(batch, dtype=float), executor)
                for (a, b), verdict in zip(batch, verdicts.tolist(), strict=True):
                    pending.remove((a, b))
                    if verdict == OPEN and b - a > NARROWEST_BOX:
                        pending |= {(a, (a + b) / 2), ((a + b) / 2, b)}
                    else:
                        parts.append((a, b, verdict))
                report(_share_done(whole, pending))
    except OverBudget:
        notes = (f"a budget of more than {budget:g} s may decide more of the range",)
    except NotCovered as refusal:
        notes = (f"the range is undecided, because {refusal}",)
    runs = groupby(sorted(parts + [(*ends, OPEN) for ends in pending]), key=lambda part: part[2])
    return [(run[0][0], run[-1][1], verdict) for verdict, each in runs if (run := list(each))], notes


def _share_done(whole: Interval, pending: set[Interval]) -> float:
    """Of the halvings that narrow the whole to a threshold."""
    length, left = whole[1] - whole[0], sum(high - low for low, high in pending)
    return math.log(length / max(left, min(length, NARROWEST_BOX))) / math.log(2 + length / NARROWEST_BOX)


def _most_promising(pending: set[Interval]) -> list[Interval]:
    """The stretches with the fewest intervals, so that a hopeless one cannot take the budget from a threshold."""
    stretches: list[list[Interval]] = []
    for low, high in sorted(pending):
        if not stretches or low - stretches[-1][-1][1] > NEIGHBOURS * (high - low):
            stretches.append([])
        stretches[-1].append((low, high))
    stretches = [stretch for stretch in stretches if not _is_lost_in_rounding(stretch)]
    most = 2 * min(map(len, stretches), default=0) + NEIGHBOURS
    return [interval for stretch in stretches if len(stretch) <= most for interval in stretch]


def _is_lost_in_rounding(stretch: list[Interval]) -> bool:
    """Many intervals fail side by side in a tiny span, so halving them again would not help."""
    low, high = stretch[0][0], stretch[-1][1]
    return len(stretch) > NEIGHBOURS**2 and high - low < TINY_SPAN * max(float(high), 1)


def _at_each_value(blank: Sweep, family: Family, executor: Executor | None) -> Sweep:
    axis, setting, notes = blank.axis, family.setting, blank.notes
    every = range(int(axis.low), int(axis.high) + 1)
    totals = accumulate(point_price(family, value if axis.key == "n" else 0) for value in every)
    count = sum(1 for _ in takewhile(lambda spent: spent <= setting.budget, totals))
    values = [Fraction(value) for value in every[:count]]
    pieces = list(mapped(partial(_decided_at, setting, axis), values, executor, description="Sweeping"))
    if count < len(every):
        pieces.append(Piece(Point.at(Fraction(every[count])), Point.at(axis.high), "undecided"))
        notes += (f"from {every[count]} on it is undecided: the budget of {setting.budget:g} s is spent",)
    return replace(blank, pieces=merged(pieces), notes=notes)


def point_price(family: Family, trace_terms: int = 0) -> float:
    """Nominal seconds for one verdict of the engine."""
    updates, size = family.sample.updates, family.sample.size
    step = 5e-5 + 2e-10 * updates.dynamics.transitions.numbers.count_nonzero() * size
    return 3e-3 + (10 + trace_terms + (updates.time_limit or 0)) * step + 1e-6 * size**2 + 1e-9 * size**3

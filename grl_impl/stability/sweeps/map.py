"""Proved verdicts on a grid of two parameters. Whole tiles of the grid share most of their proofs."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np

from grl_impl.learners.base import Learner
from grl_impl.numerics.budget import DEFAULT_BUDGET, OverBudget
from grl_impl.numerics.matrices import Array, Mask
from grl_impl.problems.problem import Problem
from grl_impl.problems.recipes import whole_number
from grl_impl.stability.sweeps.axes import Axis, NotCovered, Setting, read_axis
from grl_impl.stability.sweeps.boxes import batch_size
from grl_impl.stability.sweeps.family import Family
from grl_impl.stability.sweeps.forms import CONVERGES, DIVERGES, OPEN
from grl_impl.stability.sweeps.line import OUTCOMES, point_price
from grl_impl.stability.sweeps.tiles import series_of, tile_prices, tile_verdicts
from grl_impl.system.parallel import check_executor, mapped
from grl_impl.system.progress import task
from grl_spec.errors import InputError

MOST_POINTS = 1000
FIRST_TILES = 5  # along each side: a polynomial seldom follows the matrix over more
SMALLEST_FIRST_TILE = 8


@dataclass(frozen=True, eq=False)
class StabilityMap:
    """`verdicts[i, j]` holds at exactly `x_values[i]` and `y_values[j]`, which are the centres of equal cells."""

    problem: Problem
    learner: Learner
    x: Axis
    y: Axis
    x_values: tuple[Fraction, ...]
    y_values: tuple[Fraction, ...]
    verdicts: Array
    notes: tuple[str, ...] = ()

    @property
    def converges(self) -> Array:
        return np.asarray(self.verdicts == "converges")


def stability_map(
    problem: Problem,
    learner: Learner | None = None,
    *,
    x: str,
    y: str,
    x_between: Sequence[Any] | None = None,
    y_between: Sequence[Any] | None = None,
    points: Any = 100,
    budget: float = DEFAULT_BUDGET,
    exact_budget: float | None = None,
    executor: Executor | None = None,
) -> StabilityMap:
    """The proved verdict at `points` × `points` values of two parameters, which are named as in `sweep`.

    The budget is as in `sweep`. An `executor` shares out the tiles of the grid, and changes no result.
    """
    check_executor(executor)
    budget = budget if exact_budget is None else exact_budget
    setting = Setting.read(problem, learner, budget)
    axes = read_axis(x, setting.learner, x_between), read_axis(y, setting.learner, y_between)
    if axes[0].key == axes[1].key:
        raise InputError(f"a map needs two different parameters, and both are {axes[0].name}")
    count = whole_number(points, "points", 1, MOST_POINTS)
    values = _values(axes[0], count), _values(axes[1], count)
    family = Family(setting, axes)
    codes = _shared_proofs(family, values, executor)
    verdicts = np.array([OUTCOMES[code] for code in (DIVERGES, OPEN, CONVERGES)])[codes - DIVERGES]
    left, notes = np.argwhere(codes == OPEN).tolist(), setting.notes_on(axes)
    price = point_price(family, max(int(axis.high) if axis.key == "n" else 0 for axis in axes))
    if len(left) * price > budget:
        left, notes = left[: int(budget / price)], (*notes, f"the budget of {budget:g} s left some points undecided")
    places = [{axes[0].key: values[0][i], axes[1].key: values[1][j]} for i, j in left]
    outcomes = list(mapped(setting.outcome_at, places, executor, description="Deciding single points"))
    for (i, j), outcome in zip(left, outcomes, strict=True):
        verdicts[i, j] = outcome
    return StabilityMap(problem, setting.learner, *axes, *values, verdicts, notes)


def _values(axis: Axis, count: int) -> tuple[Fraction, ...]:
    if axis.is_whole:
        return tuple(map(Fraction, np.unique(np.linspace(int(axis.low), int(axis.high), count).round()).tolist()))
    half = (axis.high - axis.low) / (2 * count)
    return tuple(axis.low + half * odd for odd in range(1, 2 * count, 2))


def _shared_proofs(family: Family, values: Sequence[Sequence[Fraction]], executor: Executor | None) -> Array:
    """A whole-number parameter changes the formula itself, so each of its values has its own family."""
    setting, axes = family.setting, family.axes
    grids = [np.array(each, dtype=float) for axis, each in zip(axes, values, strict=True) if not axis.is_whole]
    if not grids:
        return np.full([len(each) for each in values], OPEN)
    if len(grids) == 2:
        return _by_tiles(family, grids, setting.budget, executor)
    whole = 0 if axes[0].is_whole else 1
    along = partial(_along_line, setting, axes[1 - whole], grids, setting.budget / len(values[whole]))
    lines = mapped(along, [{axes[whole].key: value} for value in values[whole]], executor, description="Mapping")
    return np.stack(list(lines), axis=whole)


def _along_line(setting: Setting, axis: Axis, grids: list[Array], budget: float, fixed: dict[str, Fraction]) -> Array:
    return _by_tiles(Family(setting.at(fixed), [axis]), grids, budget, None)


def _by_tiles(family: Family, grids: Sequence[Array], budget: float, executor: Executor | None) -> Array:
    """What a tile leaves open is halved, until it has a proof or is one point.

    A tile is [point][axis], as positions in the grids.
    """
    codes, proved = np.full([len(grid) for grid in grids], OPEN), 0
    with suppress(OverBudget, NotCovered), task("Mapping") as report:
        tiles, budget = _affordable(family, _first_tiles(codes.shape), budget)
        order, is_cut = series_of(family) if tiles else (0, np.zeros(0, bool))
        while tiles:
            parts = []
            for tile, found in zip(tiles, _verdicts(family, order, tiles, grids, executor), strict=True):
                codes[tuple(tile.T)] = found
                proved += (gain := int(np.count_nonzero(found != OPEN)))
                report(proved / codes.size)
                if gain < len(tile) and len(tile) > 1:
                    # Where nothing is proved the polynomial is at fault, and halving along its exact axes is no help.
                    parts += _halves(tile[found == OPEN], is_cut | (gain > 0))
            tiles, budget = _affordable(family, parts, budget)
    return codes


def _affordable(family: Family, tiles: list[Array], budget: float) -> tuple[list[Array], float]:
    """The first tiles, and what they leave of the budget."""
    totals = np.cumsum([0, *tile_prices(family, [len(tile) for tile in tiles])])
    count = int(np.count_nonzero(totals[1:] <= budget))
    return tiles[:count], budget - float(totals[count])


def _verdicts(
    family: Family, order: int, tiles: Sequence[Array], grids: Sequence[Array], executor: Executor | None
) -> Iterator[Array]:
    size = batch_size(family)
    batches = ([_places(tile, grids) for tile in tiles[start : start + size]] for start in range(0, len(tiles), size))
    return chain.from_iterable(mapped(partial(tile_verdicts, family, order), batches, executor, description="Mapping"))


def _first_tiles(shape: Sequence[int]) -> list[Array]:
    sides = [np.array_split(np.arange(count), min(FIRST_TILES, -(-count // SMALLEST_FIRST_TILE))) for count in shape]
    return [np.stack(np.meshgrid(*spans, indexing="ij"), axis=-1).reshape(-1, len(shape)) for spans in product(*sides)]


def _places(tile: Array, grids: Sequence[Array]) -> Array:
    return np.column_stack([grid[positions] for grid, positions in zip(grids, tile.T, strict=True)])


def _halves(points: Array, axes: Mask) -> list[Array]:
    """Along the chosen axes, or along all if the points do not differ along those."""
    is_upper = 2 * points > points.min(axis=0) + points.max(axis=0)
    parts = (is_upper * axes if is_upper[:, axes].any() else is_upper) @ 2 ** np.arange(len(axes))
    return [points[parts == part] for part in np.unique(parts)]

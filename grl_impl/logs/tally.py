"""A log of discrete states, as the count of each distinct row in each block."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from grl_impl.logs.confidence import BLOCKS
from grl_impl.logs.streams import Marked, Step, Streams
from grl_impl.numerics.matrices import Array
from grl_impl.problems.cells import of_one_type
from grl_spec.errors import InputError

MOST_DENSE_KEYS = 2**24  # up to here a table of all keys is faster than sorting
MOST_UNMERGED = 1_000_000
NUMBERS = ("behavior_prob", "target_prob", "reward")


@dataclass(frozen=True)
class Tally:
    """A move is a state, an action, a successor and a `Step`, which `keys` holds as one integer.

    `numbers` has each move's value in those columns. Where its rows differ, it has the mean that keeps the sums of the
    ratios and of the weighted rewards, and the column is listed as `averaged`.
    """

    states: pl.Series
    actions: pl.Series
    keys: Array
    counts: sparse.csr_array  # [block][move]
    numbers: dict[str, Array]
    averaged: frozenset[str]

    @property
    def shape(self) -> tuple[int, ...]:
        return _shape(self.states, self.actions)

    def moves(self) -> tuple[Array, ...]:
        """Their states, actions, successors and steps."""
        return np.unravel_index(self.keys, self.shape)


def actions_in(rows: pl.DataFrame) -> pl.Series:
    return rows["action"] if "action" in rows.columns else pl.zeros(len(rows), pl.Int64, eager=True)


def tally_of(streams: Streams, is_coarse: bool, marked: Marked) -> Tally:
    """A coarse one tells successors apart only as far as it takes to list the states, and to find the resets."""
    rows = marked.rows
    states, (sources, successors) = _coded(rows["state"], rows["next_state"])
    actions, (taken,) = _coded(actions_in(rows))
    if is_coarse:
        is_ordinary = marked.steps != Step.RESUMED
        is_listed = np.bincount(sources, is_ordinary, len(states)) > 0
        successors = np.where(is_listed[successors] & is_ordinary, sources, successors)
    shape = _shape(states, actions)
    keys = sources * shape[1]
    for digit, base in ((taken, shape[2]), (successors, shape[3])):  # in place, since this is the inner loop
        keys += digit
        keys *= base
    keys += marked.steps
    distinct, codes = _distinct(keys, shape[0] * shape[1] * shape[2] * shape[3])
    columns = {name: rows[name].to_numpy() for name in NUMBERS if name in rows.columns}
    for name, least in (("behavior_prob", np.finfo(float).tiny), ("target_prob", 0)):
        if name in columns and not least <= columns[name].min() <= columns[name].max() <= 1:
            bad = (columns[name] < least) | (columns[name] > 1)
            streams.refuse(rows, bad, f"{name} must be {'above' if least else 'at least'} 0 and at most 1")
    counts = _counts(codes, marked.edges, len(distinct))
    return Tally(states, actions, distinct, counts, *_gathered(columns, codes, len(distinct), 1))


def merged(tallies: Iterable[Tally], most_moves: float) -> Tally | None:
    """None as soon as it is plain that there are more moves than that."""
    pieces: list[Tally] = []
    for tally in tallies:
        pieces.append(tally)
        if sum(len(piece.keys) for piece in pieces[1:]) > max(MOST_UNMERGED, len(pieces[0].keys)):
            pieces = [_joined(pieces)]
            if len(pieces[0].keys) > most_moves:
                return None
    whole = _joined(pieces)
    return whole if len(whole.keys) <= most_moves else None


def _joined(pieces: list[Tally]) -> Tally:
    states, state_codes = _coded(*of_one_type([piece.states for piece in pieces]))
    actions, action_codes = _coded(*of_one_type([piece.actions for piece in pieces]))
    shape, recoded = _shape(states, actions), []
    for piece, state, action in zip(pieces, state_codes, action_codes, strict=True):
        sources, taken, successors, steps = piece.moves()
        recoded.append(np.ravel_multi_index((state[sources], action[taken], state[successors], steps), shape))
    distinct = np.unique(np.concatenate(recoded))
    codes = np.concatenate([np.searchsorted(distinct, keys).astype(np.int32) for keys in recoded])
    counts = sparse.hstack([piece.counts for piece in pieces], format="csr")
    columns = {name: np.concatenate([piece.numbers[name] for piece in pieces]) for name in pieces[0].numbers}
    averaged = frozenset[str]().union(*(piece.averaged for piece in pieces))
    numbers, differing = _gathered(columns, codes, len(distinct), counts.sum(axis=0))
    counts = sparse.csr_array((counts.data, codes[counts.indices], counts.indptr), shape=(BLOCKS, len(distinct)))
    counts.sum_duplicates()
    return Tally(states, actions, distinct, counts, numbers, averaged | differing)


def _shape(states: pl.Series, actions: pl.Series) -> tuple[int, ...]:
    if len(states) ** 2 * len(actions) * len(Step) >= 2**63:
        raise InputError(f"has {len(states):,} states and {len(actions):,} actions: too many to count their rows")
    return len(states), len(actions), len(states), len(Step)


def _coded(*columns: pl.Series) -> tuple[pl.Series, list[Array]]:
    """Sorted labels, which may hold some that no column has, and each column as positions among them."""
    if columns[0].dtype == pl.String:
        labels = pl.concat([column.unique() for column in columns]).unique().sort()
        kind = pl.Enum(labels)
        return labels, [column.cast(kind).to_physical().to_numpy().astype(np.int64) for column in columns]
    arrays = [column.to_numpy() for column in columns]
    low, high = min(int(array.min()) for array in arrays), max(int(array.max()) for array in arrays)
    if high - low < 2**16:
        return pl.Series(np.arange(low, high + 1)), [array - low if low else array for array in arrays]
    ids, codes = np.unique(np.concatenate(arrays), return_inverse=True)
    return pl.Series(ids), np.split(codes, np.cumsum([len(array) for array in arrays[:-1]]))


def _distinct(keys: Array, possible: int) -> tuple[Array, Array]:
    if possible > min(MOST_DENSE_KEYS, 256 * len(keys)):
        distinct, codes = np.unique(keys, return_inverse=True)
        return distinct, codes
    occurs = np.zeros(possible, bool)
    occurs[keys] = True
    distinct, positions = np.flatnonzero(occurs), np.empty(possible, np.intp)
    positions[distinct] = np.arange(len(distinct))
    return distinct, positions.take(keys)


def _counts(codes: Array, edges: Array, moves: int) -> sparse.csr_array:
    found, times, ends = [], [], np.zeros(BLOCKS + 1, np.int32)
    for block in np.flatnonzero(np.diff(edges)):
        counted = np.bincount(codes[edges[block] : edges[block + 1]])
        found.append(np.flatnonzero(counted > 0).astype(np.int32))
        times.append(counted[found[-1]].astype(np.int32))
        ends[block + 1 :] += len(found[-1])
    return sparse.csr_array((np.concatenate(times), np.concatenate(found), ends), shape=(BLOCKS, moves))


def _gathered(
    columns: dict[str, Array], codes: Array, moves: int, times: Array | int
) -> tuple[dict[str, Array], frozenset[str]]:
    def total(values: Array) -> Array:
        return np.bincount(codes, values, moves)

    numbers = {name: np.full(moves, values[0]) for name, values in columns.items()}
    differing = {name: values != values[0] for name, values in columns.items()}
    for name, values in columns.items():
        if differing[name].any():
            numbers[name][codes] = values
            differing[name] = numbers[name].take(codes) != values
    averaged = frozenset(name for name, differs in differing.items() if differs.any())
    for name in averaged:
        weights = times / columns.get("behavior_prob", np.ones(len(codes)))
        numbers[name] = np.where(total(differing[name]), total(weights * columns[name]) / total(weights), numbers[name])
    return numbers, averaged


def successor_only(tally: Tally) -> list[int | str]:
    sources, _, successors, steps = tally.moves()
    return tally.states.gather(np.setdiff1d(successors[steps != Step.TRUNCATED], sources)).to_list()

"""The explicit formats of PRISM and Storm: a .tra file of transitions, and the files beside it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.cells import Kind
from grl_impl.problems.distributions import Distributions
from grl_impl.problems.formats.catalogue import ReadOptions
from grl_impl.problems.formats.checker_models import (
    INTERVALS,
    Actions,
    actions_of,
    require_choices,
    require_kind,
    start_among,
)
from grl_impl.problems.formats.sizes import check_entries, read_text
from grl_impl.problems.formats.tra_rewards import Moves, read_rewards
from grl_impl.problems.formats.word_rows import WordRows
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import refuse_rows
from grl_impl.problems.outcomes import MOST_PAIRS, TransitionColumns, check_size
from grl_impl.problems.sources import errors_in
from grl_impl.system.progress import task
from grl_spec.errors import InputError


@task("Reading the model")
def read(path: Path, options: ReadOptions) -> dict[str, Any]:
    rows, has_choices, counts = _read_rows(read_text(path))
    moves = _moves(rows, has_choices, counts)
    probability = rows.numbers(2 + has_choices)
    if not has_choices:
        _refuse_rates(moves.state, probability)
    actions = _actions(rows, moves) if has_choices else Actions(Names("action", 1), moves.choice)
    reward, reward_note = read_rewards(path, moves, options.reward_model)
    start, start_notes = _start(path.with_suffix(".lab"), moves.n_states)
    keys: dict[str, Any] = {"start": start}
    notes = (reward_note, *start_notes, *actions.notes)
    if (variables := path.with_suffix(".sta")).is_file():
        with errors_in(variables.name):
            keys["coordinates"] = _coordinates(read_text(variables), moves.n_states)
        notes += (f"the coordinates are the variables in {variables.name}",)
    positions = moves.state, actions.of_row, moves.next_state
    place_of = WordRows(rows.frame.select("line")).place_of  # which lets the words go
    columns = TransitionColumns(Names("state", moves.n_states), actions.names, *positions, probability, reward)
    return keys | {"transitions": replace(columns, place_of=place_of, assumptions=notes)}


def _read_rows(text: str) -> tuple[WordRows, bool, tuple[int, ...]]:
    """The transitions, whether they have choices, and PRISM's counts. Storm has the model's type in their place."""
    if declared := re.match(r"\s*# Transitions \((\w+)\)", text):
        require_kind(declared[1], ("dtmc", "mdp"))
    if not (first := re.search(r"^[ \t]*[^#\s].*\n?", text, re.MULTILINE)):
        raise InputError("is empty")
    line = text.count("\n", 0, first.start()) + 1
    header, place, body = first[0].split(), f"line {line}", text[first.end() :]
    if len(header) == 1 and header[0].isalpha():
        require_kind(header[0], ("dtmc", "mdp"))
        has_choices, counts = header[0].lower() == "mdp", []
    elif len(header) in (2, 3) and all(re.fullmatch(r"\d{1,18}", count) for count in header):
        has_choices, counts = len(header) == 3, list(map(int, header))
    else:
        raise InputError(
            f"{place}: expected 'dtmc', 'mdp', 'states transitions' or 'states choices transitions', "
            f"not {' '.join(header)!r:.60}; games and POMDPs are not read from .tra files"
        )
    kinds: list[Kind] = ["label"] * (2 + has_choices)
    rows = WordRows.scanned(body, [*kinds, "exact"], line + 1) or _rows_as_text(body, has_choices, line + 1)
    return rows, has_choices, tuple(counts)


def _rows_as_text(body: str, has_choices: bool, first_line: int) -> WordRows:
    rows = WordRows.of(body, 6, first_line=first_line)
    if not len(rows):
        raise InputError("has no transitions")
    if any(item.startswith("[") for item in rows.words(0)):
        raise InputError(f"{rows.place_of(0)}: {INTERVALS}")
    if ":" in "".join(rows.words(0)[:2]):
        raise InputError(f"{rows.place_of(0)}: this is PRISM's row form; export it again with one transition a line")
    form = f"state {'choice ' * has_choices}next_state probability [action]"
    rows.require_words(3 + has_choices, 4 + has_choices, form)
    return rows


def _moves(rows: WordRows, has_choices: bool, counts: tuple[int, ...]) -> Moves:
    limit = counts[0] if counts else MOST_PAIRS
    check_size(limit, 1)
    if counts and counts[-1] != len(rows):
        raise InputError(f"the first line promises {counts[-1]} transitions, but there are {len(rows)}")
    state, next_state = rows.indices(0, "state", limit), rows.indices(1 + has_choices, "next state", limit)
    choice = rows.indices(1, "choice", MOST_PAIRS) if has_choices else np.zeros_like(state)
    n_states = counts[0] if counts else int(max(state.max(), next_state.max())) + 1
    moves = Moves(n_states, int(choice.max()) + 1, state, choice, next_state, has_choices, counts)
    check_size(n_states, moves.most_choices)
    require_choices(n_states, state)
    if len(counts) == 3 and (found := np.count_nonzero(np.bincount(moves.pair))) != counts[1]:
        raise InputError(f"the first line promises {counts[1]} choices, but there are {found}")
    return moves


def _refuse_rates(state: Array, probability: Numbers) -> None:
    """Older versions of PRISM write a CTMC just as they write a DTMC."""
    totals = np.bincount(state, probability.floats)
    if totals.max() > 1.01:
        raise InputError(
            f"the numbers of state {totals.argmax()} sum to {totals.max():.15g}, not 1; "
            "if they are the rates of a CTMC, export a discrete-time model"
        )


def _actions(rows: WordRows, moves: Moves) -> Actions:
    labels = rows.frame.get_column("4", default=pl.Series([None], dtype=pl.String).new_from_index(0, len(rows)))
    if labels.null_count() < len(labels):
        a_row_of = np.empty(moves.n_states * moves.most_choices, np.int64)
        a_row_of[moves.pair] = np.arange(len(rows))
        other = a_row_of[moves.pair]
        refuse_rows(
            labels.ne_missing(labels.gather(other)).to_numpy(),
            lambda row: f"{rows.place_of(row)} and {rows.place_of(int(other[row]))} give one choice different actions",
        )
    return actions_of(moves.n_states, moves.state, moves.choice, labels)


def _start(path: Path, n_states: int) -> tuple[Distributions, tuple[str, ...]]:
    if not path.is_file():
        return start_among(["0"], n_states)[0], (f"there is no {path.name}, so the start is state 0",)
    with errors_in(path.name):
        text = read_text(path)
        numbered = re.search(r'(?<!\S)(\d+)="init"', text)  # PRISM numbers its labels, and Storm spells them out
        label = numbered[1] if numbered else "init"
        initial = re.findall(rf"^[ \t]*(\d+)(?=[: \t]).*[: \t]{label}(?!\S)", text, re.MULTILINE)
        start, notes = start_among(initial, n_states)
    return start, (f"the start is from {path.name}", *notes)


def _coordinates(text: str, n_states: int) -> Array:
    """From lines such as "3:(1,true)", below one that names the variables."""
    text = text.translate(str.maketrans(":(),", "    "))
    names = re.search(r"^[ \t]*[^#\s].*", text, re.MULTILINE)
    width = len(names[0].split()) if names else 1
    check_entries((max(text.count("\n"), n_states, 10_000), width), "the table")
    rows = WordRows.of(text, width + 2).without_first()
    rows.require_words(width + 1, width + 1, f"state:({width} values)")
    state = rows.indices(0, "state", n_states)
    refuse_rows(np.bincount(state, minlength=n_states) != 1, "state {} must be listed once".format)
    truths = {"true": "1", "false": "0"}
    values = WordRows(rows.frame.with_columns(pl.exclude("line").replace(truths)))
    coordinates = np.empty((n_states, width))
    coordinates[state] = np.column_stack([values.numbers(axis + 1).floats for axis in range(width)])
    return coordinates

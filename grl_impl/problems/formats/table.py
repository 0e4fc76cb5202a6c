"""A table with one transition a row, under our headings or CRAAM's."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.cells import NO_LABEL
from grl_impl.problems.formats.catalogue import ReadOptions
from grl_impl.problems.formats.table_rows import write_transitions
from grl_impl.problems.headings import like_probability, plain_heading
from grl_impl.problems.labels import names_in, positions
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import occurring, refuse_rows
from grl_impl.problems.outcomes import ENDS, TransitionColumns
from grl_impl.problems.problem import Problem
from grl_impl.problems.sheets import Batch, Column, Sheet, open_sheet
from grl_spec.errors import InputError

MOST_TRANSITIONS = 100_000_000
COLUMNS = (
    Column("state", "label", ("idstatefrom", "from_state", "state_from", "from", "source", "s")),
    Column("action", "label", ("idaction", "a"), required=False),
    Column(
        "next_state",
        "label",
        ("idstateto", "to_state", "state_to", "to", "successor", "next", "s_next", "next_s", "s'", "sp", "s2"),
        may_be_empty=True,
    ),
    Column("probability", "exact", ("transition_probability", "transition_prob", "prob", "p"), required=False),
    Column("reward", "exact", ("rewards", "rew", "r"), required=False),
    Column("terminated", "flag", ("terminal", "is_terminal", "done", "is_done"), required=False, may_be_empty=True),
)
# Left unread, a column that is headed so would make it a different MDP.
TELLING = {
    "action": "action|choice|decision",
    "reward": "reward|^rew|payoff|profit|utility|^gain|^return",
    "terminated": "terminat|terminal|done|absorb|^(is|episode)?(end(s|ed)?|final|goal)$",
}


def read(path: Path, options: ReadOptions) -> dict[str, Any]:
    sheet = open_sheet(path, COLUMNS, renamed=options.columns, decimal=options.decimal)
    if "probability" not in sheet.found:
        for heading in filter(like_probability, sheet.unused):
            raise _is_it(heading, "probability")
        raise InputError(
            "has no probability column, so it is a log and not a model: `grl analyze` takes logs. If it is a model, "
            "name the column with --columns probability=HEADING, or add one of ones"
        )
    notes = _unused_columns(sheet)
    rows = _rows_of(sheet)
    frame = rows.frame
    rows = _without_minus_one(rows, bool(options.episodic))
    states = names_in("state", [frame["state"], rows.frame["next_state"]])
    actions = names_in("action", [frame["action"]]) if "action" in frame else Names("action", 1)
    state, probability = positions(frame["state"], states, rows.place), rows.numbers("probability")
    transitions = TransitionColumns(
        states,
        actions,
        state,
        positions(frame["action"], actions, rows.place) if "action" in frame else np.zeros(frame.height, int),
        _successors(rows, states, state, probability, bool(options.episodic)),
        probability,
        rows.numbers("reward") if "reward" in frame else None,
        Batch(pl.DataFrame(), rows.lines, rows.unit, 1).place,  # without the cells, which can now be freed
        (*notes, *_lookalikes(states), *_lookalikes(actions)),
    )
    return {"transitions": transitions}


def write(problem: Problem, path: Path) -> list[str]:
    return write_transitions(problem.dynamics, path, parquet=False)


def _unused_columns(sheet: Sheet) -> tuple[str, ...]:
    """A misspelt heading must not pass for a model without rewards or endings."""
    unused = sheet.unused
    absent = [column.name for column in COLUMNS if column.name not in sheet.found]
    for heading in unused:
        plain = plain_heading(heading)
        if "reward" in absent and re.search("cost|penalt|^loss", plain):
            raise InputError(f"the column {heading!r:.40} holds costs: add a column reward that has their negatives")
        if plain in ("discount", "gamma"):
            raise InputError(f"the column {heading!r:.40} cannot be read: remove it, and give --discount")
        told = [name for name in absent if re.search(TELLING[name], plain)]
        for name in told or get_close_matches(plain, absent, 1, 0.8):
            raise _is_it(heading, name)
    listed = ", ".join(f"{heading!r:.40}" for heading in unused[:10])
    lacks = f"the table has no {' or '.join(absent)} column; " * bool(absent)
    return (f"{lacks}{listed} went unused",) if unused else ()


def _is_it(heading: str, name: str) -> InputError:
    return InputError(f"is the column {heading!r:.40} the {name}? Say --columns {name}=HEADING, or rename it")


def _lookalikes(names: Names) -> list[str]:
    """Names are taken as they are written, so a slip of the shift key makes another state."""
    if names.labels is None:
        return []
    labels = pl.Series(names.labels, dtype=pl.String)
    folded = labels.str.normalize("NFKC").str.to_lowercase()
    twins = labels.filter(folded.is_in(folded.filter(folded.is_duplicated()).head(1).to_list()))
    return [f"{twins[0]!r:.40} and {twins[1]!r:.40} are different {names.kind}s"] if len(twins) else []


def _rows_of(sheet: Sheet) -> Batch:
    """A successor such as NA is an empty cell, unless a state has such a name."""
    rows = sheet.gathered(MOST_TRANSITIONS)
    state, has_gaps = rows.frame["state"], rows.frame["next_state"].has_nulls()
    if has_gaps and state.dtype == pl.String and state.str.to_lowercase().is_in(NO_LABEL).any():
        columns = {at: replace(column, may_be_named_na=True) for at, column in sheet.columns.items()}
        return replace(sheet, columns=columns).gathered(MOST_TRANSITIONS)
    return rows


def _without_minus_one(rows: Batch, episodic: bool) -> Batch:
    """Among states numbered from 0, the successor -1 of an ending is no further state."""
    frame = rows.frame
    if pl.String in (frame["state"].dtype, frame["next_state"].dtype):
        return rows
    if not (frame["next_state"] == -1).any() or (frame["state"] < 0).any():
        return rows
    flagged = pl.col("terminated").fill_null(False) if "terminated" in frame else pl.lit(False)
    nowhere = (pl.col("next_state") == -1).fill_null(False) & (flagged | episodic)
    return replace(
        rows, frame=frame.with_columns(next_state=pl.when(~nowhere).then("next_state"), terminated=flagged | nowhere)
    )


def _successors(rows: Batch, states: Names, state: Array, probability: Numbers, episodic: bool) -> Array:
    """In an episodic table, entering a state with no rows of its own ends the episode."""
    frame, successor = rows.frame, positions(rows.frame["next_state"], states, rows.place)
    ends = frame["terminated"].fill_null(False).to_numpy() if "terminated" in frame else np.zeros(len(state), bool)
    if frame["next_state"].has_nulls():
        remedy = "; if the episode ends, set terminated"
        refuse_rows((successor == -1) & ~ends, lambda row: f"{rows.place(row)} has no next_state", remedy)
    if not (has_rows := occurring(state, states.count)).all():
        stranded = ~has_rows[successor] & ~ends
        refuse_rows(
            stranded & (probability.floats > 0) & (not episodic),
            lambda row: f"{rows.place(row)} leads to {states.mention(successor[row])}, which has no rows of its own",
            "; if episodes end there, give --episodic, or add a column terminated",
        )
        ends = ends | stranded
    return np.where(ends, ENDS, successor) if ends.any() else successor

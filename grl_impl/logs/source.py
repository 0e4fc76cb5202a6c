"""Opens a log, from a file or from columns in memory, and finds out which column is which."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from grl_impl.problems.batches import as_array
from grl_impl.problems.headings import like_probability, missing_column, plain_heading
from grl_impl.problems.sheets import Batch, Column, Part, Sheet, TextSheet, open_sheet
from grl_spec.errors import InputError

PART_BYTES = 12 * 2**20
PART_CELLS = 2**22


def _optional(name: str, kind: Any, *aliases: str) -> Column:
    return Column(name, kind, aliases, required=False, may_be_empty=name == "next_state")


COLUMNS = (
    _optional(
        "state", "label", "s", "obs", "observation", "states", "observations", "idstatefrom", "from_state", "from"
    ),
    _optional("action", "label", "a", "act", "actions", "idaction"),
    _optional("reward", "number", "r", "rew", "rewards"),
    _optional(
        "next_state",
        "label",
        *("s'", "s_next", "next_s", "state_next", "new_state", "next_states", "sp", "s2"),
        *("idstateto", "to_state", "state_to", "to", "successor", "next"),
        *("next_obs", "obs_next", "next_observation", "next_observations"),
    ),
    _optional("terminated", "flag", "terminal", "terminals", "termination", "terminations", "is_terminal"),
    _optional("truncated", "flag", "truncation", "truncations", "timeout", "timeouts", "TimeLimit.truncated"),
    _optional("done", "flag", "dones", "is_done"),
    _optional(
        "behavior_prob",
        "number",
        *("behaviour_prob", "behavior_probability", "behaviour_probability", "action_prob", "propensity", "mu"),
    ),
    _optional("target_prob", "number", "target_probability", "pi"),
    _optional("env", "label", "env_id", "env_index", "env_idx", "worker", "actor"),
)
OF_MODELS = Column("probability", "label", ("prob", "p", "transition_probability", "transition_prob"), required=False)


def is_log(path: Path, renamed: Mapping[str, str] | None = None) -> bool:
    """Whether a table has no probability of its transitions."""
    try:
        sheet = open_sheet(path, (OF_MODELS, *COLUMNS), renamed=renamed)
    except InputError:  # its reader will name the fault
        return "probability" not in (renamed or {}) and path.is_file()
    return "probability" not in sheet.found and not any(map(like_probability, sheet.unused))


def open_log(log: Any, renamed: Mapping[str, str] | None, decimal: str | None) -> Sheet:
    if isinstance(log, str | os.PathLike):
        return open_sheet(log, COLUMNS, renamed=renamed, decimal=decimal)
    frame = log if isinstance(log, pl.DataFrame) else _frame_of(log)
    sheet = _InMemory(path=Path(), headings=tuple(frame.columns), whole=Part(0, len(frame), 1), decimal=".", rows=frame)
    return sheet.wanting(COLUMNS, renamed)


def paired_headings(sheet: Sheet) -> dict[str, str]:
    """For each further column such as x or state_0 that has a partner, next_x or next_state_0, that partner."""
    free = {plain_heading(name): name for name in sheet.headings if name not in sheet.found.values()}
    partners = {plain.replace("next", "", 1): name for plain, name in free.items() if "next" in plain}
    return {name: partners[plain] for plain, name in free.items() if plain in partners and plain[:6] != "action"}


def without(sheet: Sheet, names: set[str]) -> Sheet:
    return replace(sheet, columns={at: column for at, column in sheet.columns.items() if column.name not in names})


def require_columns(sheet: Sheet, *names: str) -> None:
    for name in names:
        if name not in sheet.found:
            raise missing_column(name, sheet.headings)


@dataclass(frozen=True)
class Partition:
    """Some consecutive rows. `span` is where they lie in the log, from 0 to 1."""

    sheet: Sheet
    part: Part
    span: tuple[float, float]

    def read(self) -> pl.DataFrame:
        """With each row's `line`. Empty, and without columns, if the part holds no row."""
        frames = [batch.frame.with_columns(line=as_array(batch.lines)) for batch in self.sheet.batches(self.part)]
        return pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame()


def partitions_of(sheet: Sheet) -> list[Partition]:
    """They depend on the log alone, so every executor adds the same numbers in the same order."""
    start, size = sheet.whole.start, sheet.whole.stop - sheet.whole.start
    most = PART_BYTES if isinstance(sheet, TextSheet) else PART_CELLS // max(len(sheet.columns), 8)
    if size <= 0:
        raise InputError("has no rows")
    parts = sheet.parts(math.ceil(size / most)) if size > most else [sheet.whole]
    spans = [((part.start - start) / size, (part.stop - start) / size) for part in parts]
    return [Partition(_holding(sheet, part), part, span) for part, span in zip(parts, spans, strict=True)]


def first_rows(sheet: Sheet) -> pl.DataFrame:
    whole, most = sheet.whole, 2**21 if isinstance(sheet, TextSheet) else 2**16
    if whole.stop - whole.start > most:
        whole = replace(sheet, whole=replace(whole, stop=whole.start + most)).parts(4)[0]
    if (rows := Partition(sheet, whole, (0, 1)).read()).is_empty():
        raise InputError("has no rows")
    return rows


def unit_of(sheet: Sheet) -> str:
    return "line" if isinstance(sheet, TextSheet) else "row"


@dataclass(frozen=True, kw_only=True)
class _InMemory(Sheet):
    rows: pl.DataFrame
    offset: int = 0

    def parts(self, count: int) -> list[Part]:
        cuts = np.unique(np.linspace(0, self.whole.stop, count + 1).astype(int)).tolist()
        return [Part(start, stop, start + 1) for start, stop in pairwise(cuts)]

    def batches(self, part: Part | None = None) -> Iterator[Batch]:
        part = part or self.whole
        raw = self.rows.slice(part.start - self.offset, part.stop - part.start)
        raw = raw.select(pl.nth(position).alias(str(position)) for position in self.columns)
        if len(raw):
            yield self._typed(raw, Batch(raw, range(part.start + 1, part.stop + 1), "row", 1), self.decimal)


def _holding(sheet: Sheet, part: Part) -> Sheet:
    """So that a worker is sent only its own rows."""
    if not isinstance(sheet, _InMemory):
        return sheet
    return replace(sheet, rows=sheet.rows.slice(part.start, part.stop - part.start), offset=part.start)


def _frame_of(table: Any) -> pl.DataFrame:
    """From anything with `keys`, as a dict and a pandas DataFrame have. A matrix x gives x_0, x_1, …"""
    if not hasattr(table, "keys"):
        raise InputError(f"a log is a path, a DataFrame or a dict of columns, not {type(table).__name__}")
    columns: dict[str, Any] = {}
    for name in table.keys():  # noqa: SIM118
        try:
            values = np.asarray(table[name])
            if values.dtype == object and len(values) and isinstance(values[0], list | tuple | np.ndarray):
                values = np.stack(values.tolist())
        except ValueError:
            raise InputError(f"the entries of the column {name!r} differ in length") from None
        if values.ndim > 1 and values[0].size > 1:
            columns |= {f"{name}_{axis}": column for axis, column in enumerate(values.reshape(len(values), -1).T)}
        elif values.dtype == object:
            columns[str(name)] = [None if cell is None else str(cell) for cell in values.ravel()]
        else:
            columns[str(name)] = values.ravel()
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise InputError(f"its columns differ in length, from {min(lengths)} to {max(lengths)}")
    return pl.DataFrame(columns)

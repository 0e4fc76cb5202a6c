"""Which line of a table is its header, and which heading is which column."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from grl_impl.problems.cells import Column
from grl_impl.problems.delimited import SEPARATORS, Line
from grl_spec.errors import InputError, unknown_name

MOST_TITLE_LINES = 200


@lru_cache(4096)
def plain_heading(heading: str) -> str:
    """So that Next State, next_state and nextState are one heading. s' stays apart from s."""
    return re.sub(r"[\s_\-.\ufeff]", "", heading.casefold().replace("’", "'")).removeprefix("'")


def like_probability(heading: str) -> bool:
    """Such as proba or "Probability (%)". A table that has one may be a model, and must not pass for a log."""
    return bool(re.fullmatch(r"(trans(ition)?)?(pr|proba?|probab\w+|chance)(\W.*)?", plain_heading(heading)))


def best_header(lines: Sequence[Line], columns: Sequence[Column], renamed: Mapping[str, str]) -> tuple[Line, str]:
    """The line and separator that name the most columns. A comment may be the header, as NumPy writes it."""
    known = {plain_heading(name) for column in columns for name in (column.name, *column.aliases)}
    known |= set(map(plain_heading, renamed.values()))

    def merit(line: Line, separator: str) -> tuple[bool, float, int]:
        cells = line.cells(separator)
        named = len(known & {plain_heading(cell.lstrip("#")) for cell in cells})
        is_sentence = separator == " " and (2 * named <= len(cells) or any(mark in line.text for mark in ",;\t"))
        named *= not is_sentence
        return named > 1 and not line.is_comment, named - line.is_comment / 2, len(cells) * (not is_sentence)

    top, any_known = lines[:MOST_TITLE_LINES], re.compile("|".join(map(re.escape, known)))
    likely = [line for line in top if any_known.search(plain_heading(line.text))]
    choices = [(line, separator) for line in likely or top for separator in SEPARATORS]
    return max((choice for choice in choices if choice[1] in choice[0].text + ","), key=lambda choice: merit(*choice))


def positions_of(columns: Sequence[Column], renamed: Mapping[str, str], headings: Sequence[str]) -> dict[int, Column]:
    """Where each wanted column is. `renamed` has the user's word on some of them."""
    for ours in renamed.keys() - {column.name for column in columns}:
        raise InputError(f"--columns: {unknown_name('column', ours, [column.name for column in columns])}")
    alike: dict[str, list[int]] = {}
    for position, heading in enumerate(headings):
        alike.setdefault(plain_heading(heading), []).append(position)
    taken: dict[int, Column] = {}
    for column in sorted(columns, key=lambda column: column.name not in renamed):
        names = [renamed[column.name]] if column.name in renamed else [column.name, *column.aliases]
        free = ([at for at in alike.get(plain_heading(name), ()) if at not in taken] for name in names)
        candidates = next(filter(None, free), [])
        if column.name in renamed:
            candidates = [at for at in candidates if headings[at] == names[0]] or candidates
        if len(candidates) > 1:
            twins = " and ".join(f"{headings[at]!r:.40} (column {at + 1})" for at in candidates[:2])
            raise InputError(f"{twins} could each be {column.name}: rename one, or say which with --columns")
        if candidates:
            taken[candidates[0]] = column
        elif column.required or column.name in renamed:
            raise missing_column(column.name, headings, names[0])
    order = {column: index for index, column in enumerate(columns)}
    return dict(sorted(taken.items(), key=lambda item: order[item[1]]))


def missing_column(ours: str, headings: Sequence[str], sought: str | None = None) -> InputError:
    listed = ", ".join(f"{heading!r:.40}" for heading in headings[:20]) + ", …" * (len(headings) > 20)
    return InputError(f"has no column {sought or ours!r} among {listed}; say which it is with --columns {ours}=HEADING")

"""Storm's direct encoding: a heading, and then each state with its choices and their transitions."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.formats.catalogue import ReadOptions
from grl_impl.problems.formats.checker_models import (
    INTERVALS,
    NO_REWARDS,
    Actions,
    actions_of,
    require_choices,
    require_kind,
    start_among,
)
from grl_impl.problems.formats.sizes import read_text
from grl_impl.problems.formats.word_rows import WordRows, word
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import added, column_of_text, refuse_rows, taken
from grl_impl.problems.outcomes import TransitionColumns
from grl_impl.system.progress import task
from grl_spec.errors import InputError, unknown_name

UNLABELLED = "__NOLABEL__"


@task("Reading the model")
def read(path: Path, options: ReadOptions) -> dict[str, Any]:
    heading, marker, body = read_text(path).partition("@model")
    if not marker:
        raise InputError("has no '@model' line, so it is not in Storm's direct encoding")
    sections = _sections(heading)
    kind = sections["type"].lower()
    if kind == "pomdp":
        body = re.sub(r"\{\d+\}", "", body)
    body = re.sub(r'".*?"', _one_word, body).replace(" []", "")  # PRISM writes [] where there is no reward model
    rows = WordRows.of(body.replace(", ", ",").replace(":", " : "), 4, "//", heading.count("\n") + 1)
    states, choices, moves, state_of_choice, choice_of_move = _nest(rows)
    _check_counts(sections, states, choices)
    require_choices(len(states), state_of_choice[choice_of_move])
    actions = _actions(len(states), state_of_choice, choices, kind)
    reward, reward_note = _rewards(sections, options.reward_model, states, choices, state_of_choice)
    initial = re.findall(r"^[ \t]*state[ \t]+(\d+)(?=[ \t]).*[ \t]init(?!\S)", body, re.MULTILINE)
    start, start_notes = start_among(initial, len(states))
    hidden = ("this is the MDP beneath a POMDP: the agent is taken to see the state",) * (kind == "pomdp")
    columns = TransitionColumns(
        Names("state", len(states)),
        actions.names,
        state_of_choice[choice_of_move],
        actions.of_row[choice_of_move],
        moves.indices(0, "next state", len(states)),
        moves.numbers(2),
        reward and taken(reward, choice_of_move),
        WordRows(moves.frame.select("line")).place_of,
        (*hidden, reward_note, *start_notes, *actions.notes),
    )
    return {"transitions": columns, "start": start}


def _one_word(quoted: re.Match[str]) -> str:
    """A label may be in quotes, and then may hold spaces."""
    return "_".join(quoted[0].strip('"').split())


def _sections(heading: str) -> dict[str, str]:
    found = re.findall(r"@(\w+):?([^@]*)", re.sub(r"//.*", "", heading))
    sections = {name: " ".join(text.split()) for name, text in found}
    for name in ("type", "nr_states"):
        if name not in sections:
            raise InputError(f"has no '@{name}' before '@model'")
    require_kind(sections["type"], ("dtmc", "mdp", "pomdp"))
    if "interval" in sections.get("value_type", ""):
        raise InputError(INTERVALS)
    if sections.get("parameters") or sections.get("placeholders"):
        raise InputError("has parameters or placeholders; export it with numbers in their place")
    return sections


def _nest(rows: WordRows) -> tuple[WordRows, WordRows, WordRows, Array, Array]:
    """The lines of each kind, the state of each choice, and the choice of each transition."""
    is_state, is_choice = word(0) == "state", word(0) == "action"
    is_move = ~is_state & ~is_choice
    rows.require(is_move | word(1).is_not_null(), "a number or a label after the first word")
    after_state, before_move = is_state.shift(1, fill_value=True), is_move.shift(-1, fill_value=False)
    rows.require(is_state | (pl.int_range(pl.len()) > 0), "a state")
    rows.require(~is_move | ~after_state, "an action")
    rows.require(~is_choice | before_move, "an action that has transitions")
    states, choices, moves = rows.where(is_state), rows.where(is_choice), rows.where(is_move)
    choices.require(word(2).is_null() | word(2).str.starts_with("["), "'action label [rewards]'")
    states.require(word(3).is_null() | ~word(3).str.starts_with("["), "'state number [rewards] labels'")
    if len(moves) and "".join(moves.words(0)[2:]).startswith("["):
        raise InputError(f"{moves.place_of(0)}: {INTERVALS}")
    moves.require((word(1) == ":") & word(2).is_not_null() & word(3).is_null(), "'next_state : probability'")
    state_lines, choice_lines, move_lines = (part.frame["line"].to_numpy() for part in (states, choices, moves))
    owners = np.searchsorted(state_lines, choice_lines) - 1, np.searchsorted(choice_lines, move_lines) - 1
    return states, choices, moves, *owners


def _check_counts(sections: dict[str, str], states: WordRows, choices: WordRows) -> None:
    for name, rows in (("states", states), ("choices", choices)):
        promised = sections.get(f"nr_{name}", str(len(rows)))
        if promised != str(len(rows)) or not len(rows):
            raise InputError(f"@nr_{name} is {promised!r:.40}, but there are {len(rows)} {name}")
    misplaced = states.indices(1, "state", len(states)) != np.arange(len(states))
    refuse_rows(misplaced, lambda row: f"{states.place_of(row)}: expected state {row}")


def _actions(n_states: int, state: Array, choices: WordRows, kind: str) -> Actions:
    position = np.arange(len(state)) - np.searchsorted(state, state)
    if kind != "dtmc":
        return actions_of(n_states, state, position, choices.column(1).replace(UNLABELLED, None))
    refuse_rows(position > 0, lambda row: f"{choices.place_of(row)}: a state of a DTMC has only one action")
    return Actions(Names("action", 1), position)


def _rewards(
    sections: dict[str, str], chosen: str | None, states: WordRows, choices: WordRows, state_of_choice: Array
) -> tuple[Numbers | None, str]:
    """What each choice pays, with its state's reward, and a note of which model that is."""
    names = sections.get("reward_models", "").split()
    count = max(_bracketed(rows).list.len().fill_null(0).to_numpy().max() for rows in (states, choices))
    if len(names) < count:  # a model without a name leaves no trace in the heading
        names = list(map(str, range(count)))
    if chosen not in (None, NO_REWARDS, *names):
        raise unknown_name("reward model", chosen, [*names, NO_REWARDS])
    if chosen is None and len(names) > 1:
        raise InputError(f"has several reward models: give --reward-model {' or '.join(names[:30])}")
    if not names or (chosen == NO_REWARDS and chosen not in names):
        return None, "no reward model was read, so the rewards are zero"
    position = names.index(chosen or names[0])

    def paid(rows: WordRows) -> Numbers:
        lists = _bracketed(rows)
        uneven = (lists.list.len() != len(names)).fill_null(False).to_numpy()
        refuse_rows(uneven, lambda row: f"{rows.place_of(row)}: expected {len(names)} rewards in the brackets")
        return column_of_text(lists.list.get(position, null_on_oob=True).fill_null("0"), rows.place_of)

    total = added(taken(paid(states), state_of_choice), paid(choices))
    return total, f"the rewards are those of the reward model {names[position]!r}"


def _bracketed(rows: WordRows) -> pl.Series:
    """The list of rewards on each line, if it has one."""
    opens = word(2).str.starts_with("[").fill_null(False)
    rows.require(~opens | word(2).str.ends_with("]"), "rewards such as [1, 0]")
    return rows.frame.select(pl.when(opens).then(word(2).str.strip_chars("[]").str.split(","))).to_series()

"""The reward files beside a .tra file: which of them apply, and what each transition pays."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np

from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.formats.checker_models import NO_REWARDS
from grl_impl.problems.formats.sizes import read_text
from grl_impl.problems.formats.word_rows import WordRows
from grl_impl.problems.number_columns import added, looked_up, positions_in, refuse_rows, taken
from grl_impl.problems.sources import errors_in
from grl_spec.errors import InputError, unknown_name

REWARD_FILE = re.compile(r"(.+?)\.(srew|rews|trew|rewt|(?:(?:state|trans|tra)\.)?rew)")
OF_STATES = ("srew", "rews", "state.rew")


@dataclass(frozen=True)
class Moves:
    """The rows of a .tra file, by its own numbering. `counts` is PRISM's first line; Storm has none."""

    n_states: int
    most_choices: int
    state: Array
    choice: Array
    next_state: Array
    has_choices: bool
    counts: tuple[int, ...]

    @cached_property
    def pair(self) -> Array:
        return np.asarray(self.state * self.most_choices + self.choice)


def read_rewards(path: Path, moves: Moves, chosen: str | None) -> tuple[Numbers | None, str]:
    """What each row pays, and a note of where that came from."""
    if chosen == NO_REWARDS:
        return None, "no reward file was read, so the rewards are zero"
    structures = _structures(path.parent)
    models = {other.stem for other in path.parent.glob("*.tra")} | {path.stem}
    owners = {stem: _owner(stem, models) for stem in structures}
    model = _lender(path.stem, set(owners.values())) if moves.counts else path.stem
    own = [stem for stem, owner in owners.items() if owner == model]
    if chosen is not None:
        files = _choose(chosen, structures, own, model)
    elif len(own) > 1:
        raise InputError(f"several sets of reward files could apply: give --reward-model {' or '.join(own)}")
    elif own:
        files = structures[own[0]]
    elif strays := [stem for stem, owner in owners.items() if owner is None]:
        raise InputError(
            "reward files lie beside it that are named after no model: "
            f"give --reward-model {' or '.join([*strays[:5], NO_REWARDS])}"
        )
    else:
        return None, f"no reward file is named after {path.name}, so the rewards are zero"
    is_borrowed = model != path.stem and any(files[0] in structures[stem] for stem in own)
    parts: dict[bool, Numbers] = {}
    for file in files:
        with errors_in(file.name):
            of_states, paid = _read_file(file, moves, is_borrowed)
            if parts.setdefault(of_states, paid) is not paid:
                raise InputError("another file has rewards of the same kind: give one's name as --reward-model")
    return reduce(added, parts.values()), f"the rewards are from {' plus '.join(file.name for file in files)}"


def _structures(folder: Path) -> dict[str, list[Path]]:
    """The folder's reward files. Those with one stem are the parts of one reward structure."""
    structures = defaultdict(list)
    for file in sorted(folder.glob("*rew*")):
        if (match := REWARD_FILE.fullmatch(file.name)) and file.is_file():
            structures[match[1]].append(file)
    return dict(structures)


def _owner(stem: str, models: set[str]) -> str | None:
    """PRISM adds a number to the model's name, and Storm's users a word. The longest name that fits owns a stem."""
    fitting = (model for model in models if re.fullmatch(re.escape(model) + r"(\d*|\..+)", stem))
    return max(fitting, key=len, default=None)


def _lender(model: str, with_rewards: set[str | None]) -> str:
    """Whose reward files apply. Without any of its own, m.exact is taken for another export of m."""
    names = [model.rsplit(".", dropped)[0] for dropped in range(model.count(".") + 1)]
    return next((name for name in names if name in with_rewards), model)


def _choose(chosen: str, structures: dict[str, list[Path]], own: list[str], model: str) -> list[Path]:
    """By the name in the files' heading, by what follows the model's name, by stem, or by file name."""
    names = {file.name: [file] for files in structures.values() for file in files} | structures
    names |= {stem.removeprefix(model).lstrip("."): structures[stem] for stem in own if stem != model}
    if chosen in names:
        return names[chosen]
    titles = {stem: _title(structures[stem][0]) for stem in own}
    titled = [stem for stem in own if titles[stem] == chosen]
    if len(titled) > 1:
        raise InputError(f"several sets of reward files are called {chosen!r}: give {' or '.join(titled)}")
    if not titled:
        raise unknown_name("reward model", chosen, [*filter(None, titles.values()), *structures, NO_REWARDS])
    return structures[titled[0]]


def _title(file: Path) -> str | None:
    with errors_in(file.name):
        match = re.match(r'\s*# Reward structure:? "(.*)"', read_text(file))
    return match[1] if match else None


def _read_file(file: Path, moves: Moves, is_borrowed: bool) -> tuple[bool, Numbers]:
    """Whether the rewards are of states, and what each transition gets."""
    rows = WordRows.of(read_text(file), 6)
    of_states = file.name.endswith(tuple(f".{ending}" for ending in OF_STATES))
    if not file.name.endswith(("trew", "rewt", ".trans.rew")) and not of_states:
        of_states = bool(len(rows)) and len(rows.words(-1)) == 2
    rows = _below_header(rows, moves.counts[:1] if of_states else moves.counts[:-1])
    if of_states:
        rows.require_words(2, 2, "state reward")
        keys, wanted, value = rows.indices(0, "state", moves.n_states), moves.state, 1
    else:
        keys, wanted = _transition_keys(rows, moves)
        value = 2 + moves.has_choices
        if is_borrowed:
            _require_any_numbering(rows, keys, moves)
        keys, wanted = _told_apart(rows, keys, wanted)
    order = np.argsort(keys, kind="stable")
    repeated = np.zeros(len(keys), bool)
    repeated[order] = np.diff(keys[order], prepend=-1) == 0
    refuse_rows(repeated, lambda row: f"{rows.place_of(row)} repeats the place of an earlier reward")
    return of_states, looked_up(taken(rows.numbers(value), order), keys[order], wanted)


def _told_apart(rows: WordRows, keys: Array, existing: Array) -> tuple[Array, Array]:
    """The position of the transition that each row rewards, and of every transition.

    PRISM lists a move of a DTMC once for each action that makes it, and leaves out the rewards that are zero.
    """
    ours, theirs = np.argsort(existing, kind="stable"), np.argsort(keys, kind="stable")
    first, listed = _runs_of(keys, existing[ours])
    first_reward, rewarded = _runs_of(keys, keys[theirs])
    refuse_rows(
        (rewarded != listed) & (listed > 1),
        lambda row: f"{rows.place_of(row)}: the model has this move {listed[row]} times, but {rewarded[row]} rewards",
        ", so it is unknown which is paid; list a reward for each, in order, or export the model as .drn",
    )
    repeats = np.minimum(np.argsort(theirs) - first_reward, listed - 1)
    return ours[first + repeats], np.arange(len(existing))


def _runs_of(keys: Array, ordered: Array) -> tuple[Array, Array]:
    """Where each key first is among these, and how many times."""
    first = np.searchsorted(ordered, keys)
    return first, np.searchsorted(ordered, keys, side="right") - first


def _require_any_numbering(rows: WordRows, keys: Array, moves: Moves) -> None:
    """Another export may number the choices differently, so the two states alone must identify each transition."""
    pair, next_state = np.divmod(keys, moves.n_states)
    links, counts = np.unique(moves.state * moves.n_states + moves.next_state, return_counts=True)
    refuse_rows(
        counts[positions_in(links, pair // moves.most_choices * moves.n_states + next_state)] > 1,
        lambda row: f"{rows.place_of(row)} depends on how choices are numbered",
        f", and the file is from another export; export both together, or give --reward-model {NO_REWARDS}",
    )


def _below_header(rows: WordRows, sizes: tuple[int, ...]) -> WordRows:
    if not sizes:
        return rows.without_first() if len(rows) and len(rows.words(0)) == 1 and rows.words(0)[0].isalpha() else rows
    header, expected = " ".join(rows.words(0)), " ".join(map(str, [*sizes, len(rows) - 1]))
    if header != expected:
        raise InputError(
            f"{rows.place_of(0)}: the counts are {header!r:.40}, but this model and this file's length make them "
            f"{expected!r}; if it is from another export, give --reward-model {NO_REWARDS}"
        )
    return rows.without_first()


def _transition_keys(rows: WordRows, moves: Moves) -> tuple[Array, Array]:
    """One number for each transition that the reward file names, and for each that the model has."""
    shift = int(moves.has_choices)
    rows.require_words(3 + shift, 4 + shift, f"state {'choice ' * shift}next_state reward")
    pair = rows.indices(0, "state", moves.n_states) * moves.most_choices
    if moves.has_choices:
        pair += rows.indices(1, "choice", moves.most_choices)
    keys = pair * moves.n_states + rows.indices(1 + shift, "next state", moves.n_states)
    existing = moves.pair * moves.n_states + moves.next_state
    refuse_rows(
        positions_in(np.sort(existing), keys) < 0,
        lambda row: f"{rows.place_of(row)} rewards a transition that the model does not have",
        "; exports may number choices differently, so export the model and its rewards together",
    )
    return keys, existing

"""The keys of a problem, from the named arrays of a .npz or .mat file."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from grl_impl.numerics.matrices import Array, Matrix, is_dense
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.formats.archive import SCIPY_MATRIX, Archive
from grl_impl.problems.formats.array_model import ArrayModel, exact, from_listed_pairs
from grl_impl.problems.formats.catalogue import ReadOptions
from grl_impl.problems.formats.sizes import check_entries, shape_text
from grl_impl.problems.keys import MODEL_KEYS, SETTING_KEYS
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import column_of_array, column_of_text
from grl_impl.problems.outcomes import ENDS, TransitionColumns, check_size
from grl_spec.errors import InputError, unknown_name

COLUMNS = ("state", "action", "next_state", "probability", "reward", "terminated")
KEYS = (*(key for key in MODEL_KEYS + SETTING_KEYS if key != "environment"), "s_indices", "a_indices", "layout")
OTHER_NAMES = {
    "transitions": ("p", "t", "transition", "transition_matrix", "transition_probabilities", SCIPY_MATRIX),
    "rewards": ("r", "rew", "reward", "reward_matrix"),
    "discount": ("gamma", "beta", "discount_factor"),
    "features": ("phi",),
    "start": ("initial_distribution", "start_distribution", "initial_state", "start_state"),
    "behavior_policy": ("behaviour_policy",),
}
# Left unread, one of these would make it a different MDP.
TELLING, TELLING_OF_REWARDS = "^(is_)?(done|termina|mask)", "cost|reward|payoff|utility|^[cr](_|s?$|sa)"
VECTORS = ("start", "state_weights", "initial_weights", "states", "actions", "s_indices", "a_indices")
POLICIES = ("target_policy", "behavior_policy")


def read_variables(archive: Archive, options: ReadOptions, *, from_matlab: bool = False) -> dict[str, Any]:
    chosen = dict(options.variables or {})
    as_columns = set(COLUMNS[:4]) <= set(archive.names) and "transitions" not in chosen and not from_matlab
    others = [name for name in archive.names if not (as_columns and name in COLUMNS)]
    names = _assign(others, chosen)
    unused = [name for name in others if name not in names.values()]
    if not as_columns and "transitions" not in names:
        raise _no_transitions(archive)
    if "transitions" not in chosen:
        _refuse_telling(unused, names, has_rewards="rewards" in names or "reward" in archive.names)
    tables = {key: names.pop(key) for key in ("transitions", "rewards") if key in names and not as_columns}
    notes = [f"the {key} are the array {name!r}" for key, name in tables.items() if name != key]
    notes += [f"these arrays went unused: {', '.join(unused[:10])}"] if unused else []
    keys = {key: _setting(key, archive, name, from_matlab) for key, name in names.items()}
    layout = options.layout or keys.get("layout")
    keys.pop("layout", None)
    pairs = [keys.pop(key) for key in ("s_indices", "a_indices") if key in keys]
    if as_columns:
        columns = _columns(archive, keys.pop("states", None), keys.pop("actions", None))
        return keys | {"transitions": replace(columns, assumptions=tuple(notes))}
    transitions, rewards = archive[tables["transitions"]], archive[tables["rewards"]] if "rewards" in tables else None
    if pairs:
        if len(pairs) < 2 or from_matlab:
            raise InputError("s_indices and a_indices are read together, and only from a .npz file")
        model = from_listed_pairs(transitions, rewards, *pairs)
    else:
        per_action = tuple(key for key, name in tables.items() if archive.has(f"{name}/per_action"))
        model = ArrayModel(transitions, rewards, None, layout, per_action, from_matlab)
    return keys | replace(model, available=keys.get("available"), assumptions=tuple(notes)).keys()


def _assign(names: list[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Which array holds each key. Case does not count, nor does the struct that an array is a field of."""
    for key, name in chosen.items():
        if key not in KEYS:
            raise InputError(f"--variables: {unknown_name('key', key, KEYS)}")
        if name not in names:
            raise InputError(f"--variables: {unknown_name('array', name, names)}")
    plain = {name: name.rpartition(".")[2].lower() for name in names if name not in chosen.values()}
    assigned = dict(chosen)
    for key in (key for key in KEYS if key not in chosen):
        found = [name for name in plain if plain[name] == key]
        found = found or [name for name in plain if plain[name] in OTHER_NAMES.get(key, ())]
        if key == "transitions" and not found and "beta" in plain.values():  # elsewhere Q holds action values
            found = [name for name in plain if plain[name] == "q"]
        if len(found) > 1:
            raise InputError(f"{' or '.join(found)} could be the {key}: give --variables {key}=NAME")
        if found:
            assigned[key] = found[0]
    return assigned


def _refuse_telling(unused: list[str], names: Mapping[str, str], has_rewards: bool) -> None:
    for name in unused:
        if re.search(TELLING if has_rewards else f"{TELLING}|{TELLING_OF_REWARDS}", name.rpartition(".")[2].lower()):
            escape = f", or give --variables transitions={names['transitions']}" if "transitions" in names else ""
            raise InputError(
                f"the array {name!r} looks like part of the MDP, but is not read. Build it into the transitions "
                f"or rewards (--variables rewards=NAME; costs must be negated). If it is no part, remove it{escape}"
            )


def _no_transitions(archive: Archive) -> InputError:
    for name in archive.names:
        if cause := archive.why_unreadable(name):
            return InputError(
                f"has no array of transitions, and {name!r} is {cause}. "
                "Save plain arrays from it, as in P = model.P; R = model.R; save('mdp.mat', 'P', 'R', '-v7')"
            )
    held = ", ".join(archive.names[:30]) or "nothing"
    return InputError(f"has no array called transitions, P or T; it holds {held}: give --variables transitions=NAME")


def _setting(key: str, archive: Archive, name: str, from_matlab: bool) -> Any:
    if key == "features" and archive.has(f"{name}/text"):
        return _listed_features(archive, name)
    table = archive[name]
    if not is_dense(table):
        if key == "features":
            return _sparse_features(table, archive.has(f"{name}/per_action"))
        check_entries(table.shape, repr(name))
        table = table.toarray()
    if from_matlab and table.dtype.kind == "U" and table.size == 1 and key not in ("states", "actions"):
        return _scalar(key, table)  # MATLAB has no array without axes
    if key in VECTORS and sum(length != 1 for length in table.shape) <= 1 and (table.ndim > 1 or from_matlab):
        table = table.reshape(-1 if table.size != 1 or key == "initial_weights" else ())
    if from_matlab and _numbers_states_or_actions(key, table):
        raise InputError(f"{name!r} may count from 0 or from 1, so save it as probabilities")
    if key in ("s_indices", "a_indices", "available") or (key in POLICIES and table.ndim == 1):
        return table
    if key in ("states", "actions") and table.ndim:
        if table.ndim > 1 or not table.size:
            raise InputError(f"{key} has shape {shape_text(table.shape)}, but must be a list of names or a count")
        return [str(name).strip() if from_matlab else name for name in table.tolist()]
    if key in ("discount", "episodic", "time_limit", "name", "notes", "layout") or not table.ndim:
        return _scalar(key, table)
    return exact(table)


def _numbers_states_or_actions(key: str, table: Array) -> bool:
    if table.dtype.kind == "U":
        return False
    return (key == "start" and not table.ndim) or (key in POLICIES and 1 in table.shape and bool((table != 1).any()))


def _scalar(key: str, table: Array) -> Any:
    if table.size != 1:
        raise InputError(f"{key} has shape {shape_text(table.shape)}, but must be one value")
    value = table.item() if table.dtype.kind != "f" else column_of_array(table.ravel()).floats.item()
    if key == "notes":
        try:
            return json.loads(value)
        except (TypeError, ValueError, RecursionError):
            return value
    if key == "episodic" and value in (0, 1):
        return bool(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _sparse_features(table: Matrix, per_action: bool) -> Any:
    if table.ndim not in (2, 3):
        raise InputError(f"features has shape {shape_text(table.shape)}, but must have two or three axes")
    if table.ndim == 2:
        check_size(table.shape[0], 1)
        return exact(table)
    table = table.transpose((1, 0, 2)) if per_action else table
    n_states, n_actions, width = table.shape
    check_size(n_states, n_actions)
    rows = exact(table.reshape((n_states * n_actions, width))).floats
    return [rows[action::n_actions] for action in range(n_actions)]


def _listed_features(archive: Archive, name: str) -> dict[str, Any]:
    """Sparse features that doubles cannot hold, in the form that the problem file has for them."""
    shape, coords, texts = (archive.part(f"{name}/{part}") for part in ("shape", "coords", "text"))
    if coords.ndim != 2 or coords.shape[1:] != texts.shape:
        raise InputError(f"the array {name!r} is damaged: its entries and their positions differ in number")
    entries = [[*position, text] for position, text in zip(coords.T.tolist(), texts.tolist(), strict=True)]
    return {"shape": shape.tolist(), "entries": entries}


def _columns(archive: Archive, states: Any, actions: Any) -> TransitionColumns:
    """One array for each field of a list of transitions, as `grl convert` writes them."""
    arrays = {name: archive[name] for name in COLUMNS if name in archive.names}
    for name, array in arrays.items():
        kinds, what = ("iu", "integers") if name in COLUMNS[:3] else ("biufU", "numbers")
        kinds, what = ("b", "booleans") if name == "terminated" else (kinds, what)
        if not is_dense(array) or array.shape != (arrays["state"].size or 1,) or array.dtype.kind not in kinds:
            raise InputError(f"{name!r} must be a list of {what}, one for each transition")
    state, action, next_state = (arrays[name].astype(np.int64) for name in COLUMNS[:3])
    state_names = Names.declared("state", states or max(int(state.max()), int(next_state.max())) + 1)
    action_names = Names.declared("action", actions or int(action.max()) + 1)
    next_state = np.where(arrays.get("terminated", False), ENDS, next_state)
    probability, reward = _column(arrays["probability"], "probability"), arrays.get("reward")
    paid = None if reward is None else _column(reward, "reward")
    return TransitionColumns(state_names, action_names, state, action, next_state, probability, paid)


def _column(array: Array, name: str) -> Numbers:
    if array.dtype.kind == "U":
        import polars as pl

        return column_of_text(pl.Series(array), f"{name}[{{}}]".format)
    return column_of_array(array)

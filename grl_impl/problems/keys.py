"""The keys of a problem, and what to say when one is unknown or missing."""

from collections.abc import Iterable

from grl_spec.errors import InputError, unknown_name

MODEL_KEYS = ("transitions", "environment", "rewards", "episodic", "available", "states", "actions")
SETTING_KEYS = (
    *("discount", "features", "coordinates", "target_policy", "behavior_policy", "state_weights"),
    *("start", "time_limit", "initial_weights", "name", "notes"),
)
# Names that people try, and whose nearest key by spelling is not the one that they mean.
MISTAKEN_FOR = {
    "gamma": "discount",
    "phi": "features",
    "policy": "target_policy",
    "target": "target_policy",
    "behavior": "behavior_policy",
    "behaviour": "behavior_policy",
}
# What a verdict needs beside the MDP.
HOW_TO_GIVE = {
    "discount": "'discount' (--discount), from 0 to 1",
    "features": "'features' (--features), such as 'tabular'",
    "target_policy": "'target_policy' (--target), such as 'optimal'",
    "behavior_policy": "'behavior_policy' (--behavior), such as 'uniform'",
}


def refuse_unknown(keys: Iterable[str]) -> None:
    for key in keys:
        if key not in MODEL_KEYS + SETTING_KEYS:
            meant = MISTAKEN_FOR.get(key.lower())
            if meant:
                raise InputError(f"unknown key {key!r}; did you mean {meant!r}?")
            raise unknown_name("key", key, MODEL_KEYS + SETTING_KEYS)


def missing(key: str, lacking: Iterable[str]) -> InputError:
    """The error for `key`. It names the rest of what is `lacking` too, which spares a failed run for each."""
    others = "; ".join(HOW_TO_GIVE[other] for other in lacking if other != key)
    rest = f". To analyse TD, also give {others}" if others else ""
    return InputError(f"the problem has no {key}: give {HOW_TO_GIVE[key]}{rest}")

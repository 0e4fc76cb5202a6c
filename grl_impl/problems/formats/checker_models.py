"""What the files of PRISM and Storm share: kinds of model, choices that become actions, and initial states."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from grl_impl.numerics.matrices import Array
from grl_impl.numerics.rationals import Numbers
from grl_impl.problems.distributions import Distributions
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import occurring, refuse_rows
from grl_impl.problems.outcomes import MOST_PAIRS
from grl_spec.errors import InputError

NO_REWARDS = "none"
INTERVALS = "its probabilities are intervals, so it is not one MDP; export a model with fixed probabilities"
OTHER_KINDS = {
    "ctmc|ctmdp|ma|markov ?automaton": "it runs in continuous time; export a discrete-time model",
    "i(dtmc|mdp|pomdp)": INTERVALS,
    "smg|stpg|csg|tsg|s2pg": "it is a game; fix the other players' strategies and export the MDP that remains",
    "lts": "it has no probabilities",
}


def require_kind(kind: str, readable: Sequence[str]) -> None:
    if kind.lower() not in readable:
        causes = (cause for kinds, cause in OTHER_KINDS.items() if re.fullmatch(kinds, kind.lower()))
        raise InputError(f"a model of type {kind!r:.40} cannot be read: {next(causes, 'export a DTMC or an MDP')}")


@dataclass(frozen=True)
class Actions:
    names: Names
    of_row: Array
    notes: tuple[str, ...] = ()


def actions_of(n_states: int, state: Array, choice: Array, labels: pl.Series) -> Actions:
    """By label, if labels tell every state's choices apart, so that the order of an export does not matter."""
    numbered = Names("action", int(choice.max()) + 1)
    if labels.null_count() == len(labels) or labels.cast(pl.Int64, strict=False).equals(pl.Series(choice)):
        return Actions(numbered, choice)
    names = labels.drop_nulls().unique().sort()
    if not labels.null_count() and n_states * len(names) <= MOST_PAIRS:
        action = labels.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
        pair = state * len(names) + action
        choice_of = np.empty(n_states * len(names), np.int64)
        choice_of[pair] = choice
        if (choice_of[pair] == choice).all():
            return Actions(Names("action", len(names), tuple(names)), action)
    note = "actions are the positions of each state's choices, since the labels are missing, repeated or too many"
    return Actions(numbered, choice, (note,))


def require_choices(n_states: int, state: Array) -> None:
    deadlocked = ~occurring(state, n_states)
    refuse_rows(deadlocked, "state {} has no transitions".format, "; a state that absorbs needs a loop to itself")


def start_among(initial: Sequence[str], n_states: int) -> tuple[Distributions, tuple[str, ...]]:
    """From the numbers of the states labelled `init`, with what that assumes."""
    if not initial:
        raise InputError("no state is labelled 'init'")
    states, weights = Names("state", n_states), np.zeros((1, n_states))
    weights[0, [states.index(text, "the label 'init'") for text in initial]] = 1
    notes = (f"the start is uniform over the {len(initial)} initial states",) if len(initial) > 1 else ()
    return Distributions.proportional_to(Numbers(weights)), notes

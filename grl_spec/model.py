"""A problem in plain rationals: what the reference definitions and the checker work on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from flint import fmpq

from grl_spec.certificate import Exact, ExplicitProblem, SparseFeatures
from grl_spec.errors import InputError

Row = dict[int, fmpq]  # the non-zero entries


class Outcome(NamedTuple):
    next_state: int | None  # None ends the episode
    probability: fmpq
    reward: fmpq


@dataclass(frozen=True)
class Model:
    """Pair number s·n_actions + a is action a in state s. Models are equal if they pose the same question."""

    n_states: int
    n_actions: int
    n_features: int
    discount: fmpq
    moves: list[Row]  # for each pair; what a row lacks of 1 ends the episode
    rewards: list[fmpq]  # for each pair, on average
    features: list[Row]  # for each state or, if `of_actions`, each pair
    of_actions: bool
    target: list[Row]
    behavior: list[Row]
    state_weights: Row | None
    start: Row | None
    time_limit: int | None
    outcomes: list[list[Outcome]] = field(compare=False)


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)


def require_coverage(model: Model, states: Iterable[int]) -> None:
    covered = all(model.target[state].keys() <= model.behavior[state].keys() for state in states)
    require(covered, "the target takes an action that the behavior never takes")


def explicit_problem(document: Mapping[str, Any]) -> ExplicitProblem:
    try:
        return msgspec.convert(document, ExplicitProblem)
    except msgspec.ValidationError as error:
        raise InputError(f"the problem is incomplete or malformed: {error}") from None


def read_model(problem: ExplicitProblem | Mapping[str, Any]) -> Model:
    problem = problem if isinstance(problem, ExplicitProblem) else explicit_problem(problem)
    n_states, n_actions, discount = problem.states, problem.actions, fmpq(problem.discount)
    require(0 <= discount <= 1, "the discount is not from 0 to 1")
    behavior_table = problem.behavior_policy or problem.target_policy
    target, behavior = (_policy(table, n_states, n_actions) for table in (problem.target_policy, behavior_table))
    outcomes = _outcomes(problem)
    for policy in (target, behavior):
        taken = (outcomes[state * n_actions + action] for state, row in enumerate(policy) for action in row)
        require(all(taken), "a policy takes an action that has no transitions")
    features, n_features, of_actions = _features(problem)
    needs_behavior = problem.state_weights is None or of_actions
    require(problem.behavior_policy or not needs_behavior, "there is no behavior policy")
    weights, start = (
        None if listed is None else _distribution(listed, n_states) for listed in (problem.state_weights, problem.start)
    )
    return Model(
        *(n_states, n_actions, n_features, discount),
        moves=[_moves(listed) for listed in outcomes],
        rewards=[sum((each.probability * each.reward for each in listed), fmpq()) for listed in outcomes],
        features=features,
        of_actions=of_actions,
        target=target,
        behavior=behavior,
        state_weights=weights,
        start=start,
        time_limit=problem.time_limit,
        outcomes=outcomes,
    )


def _row(entries: Sequence[Any], length: int) -> Row:
    require(len(entries) == length and not any(isinstance(e, list) for e in entries), "a row has the wrong shape")
    return {column: number for column, entry in enumerate(entries) if entry and (number := fmpq(entry))}


def _distribution(entries: Sequence[Exact], length: int) -> Row:
    row = _row(entries, length)
    require(all(p > 0 for p in row.values()) and sum(row.values()) == 1, "a row is not a distribution")
    return row


def _policy(table: Sequence[Sequence[Exact]], n_states: int, n_actions: int) -> list[Row]:
    require(len(table) == n_states, "a policy does not have one row a state")
    return [_distribution(row, n_actions) for row in table]


def _outcomes(problem: ExplicitProblem) -> list[list[Outcome]]:
    outcomes: list[list[Outcome]] = [[] for _ in range(problem.states * problem.actions)]
    for step in problem.transitions:
        in_range = max(step.state, step.next_state or 0) < problem.states and step.action < problem.actions
        require(in_range and step.terminated == (step.next_state is None), "a transition leads nowhere")
        outcome = Outcome(step.next_state, fmpq(step.probability), fmpq(step.reward))
        require(outcome.probability > 0, "a transition's probability is not positive")
        outcomes[step.state * problem.actions + step.action].append(outcome)
    sums = (sum(each.probability for each in listed) for listed in outcomes if listed)
    require(all(total == 1 for total in sums), "an action's probabilities do not sum to 1")
    return outcomes


def _moves(outcomes: Sequence[Outcome]) -> Row:
    row: Row = {}
    for next_state, probability, _ in outcomes:
        if next_state is not None:
            row[next_state] = row.get(next_state, 0) + probability
    return row


def _features(problem: ExplicitProblem) -> tuple[list[Row], int, bool]:
    table: Any = problem.features
    if isinstance(table, SparseFeatures):
        return _sparse_features(table, problem.states, problem.actions)
    require(len(table) == problem.states and table[0], "the features do not have one row a state")
    if of_actions := isinstance(table[0][0], list):
        require(all(len(rows) == problem.actions for rows in table), "the features do not have one row an action")
        table = [row for rows in table for row in rows]
    require(all(isinstance(row, list) and row for row in table), "a row has the wrong shape")
    return [_row(row, len(table[0])) for row in table], len(table[0]), of_actions


def _sparse_features(table: SparseFeatures, n_states: int, n_actions: int) -> tuple[list[Row], int, bool]:
    require(table.shape[:-1] in ([n_states], [n_states, n_actions]), "the features have the wrong shape")
    of_actions = len(table.shape) == 3
    rows: list[Row] = [{} for _ in range(n_states * (n_actions if of_actions else 1))]
    for entry in table.entries:
        index: list[Any] = entry[:-1]
        fits = all(isinstance(i, int) and 0 <= i < size for i, size in zip(index, table.shape, strict=False))
        require(fits and len(index) == len(table.shape), "an entry of the features is out of range")
        row = rows[index[0] * n_actions + index[1] if of_actions else index[0]]
        require(index[-1] not in row and fmpq(entry[-1]), "an entry of the features is zero or repeated")
        row[index[-1]] = fmpq(entry[-1])
    return rows, table.shape[-1], of_actions

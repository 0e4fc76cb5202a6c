"""How often each state is updated, in the plainest form: in rationals, or in FLINT's balls for large problems."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flint import arb, arb_mat, fmpq, fmpq_mat
from scipy.sparse import csgraph, csr_array

from grl_spec.model import Model, Row, require, require_coverage


@dataclass(frozen=True)
class Arithmetic:
    number: Callable[..., Any]
    zeros: Callable[[int, int], Any]

    def matrix(self, rows: Sequence[Mapping[int, Any]], width: int) -> Any:
        matrix = self.zeros(len(rows), width)
        for i, row in enumerate(rows):
            for j, entry in row.items():
                matrix[i, j] = entry
        return matrix

    def identity(self, size: int) -> Any:
        return self.matrix([{i: 1} for i in range(size)], size)


RATIONALS, BALLS = Arithmetic(fmpq, fmpq_mat), Arithmetic(arb, arb_mat)


def mixture(weights: Mapping[int, Any], rows: Sequence[Mapping[int, Any]]) -> dict[int, Any]:
    total: dict[int, Any] = {}
    for i, weight in weights.items():
        for j, entry in rows[i].items():
            total[j] = total.get(j, 0) + weight * entry
    return total


def choices(model: Model, policy: Sequence[Row]) -> list[Row]:
    """For each state, the chance of each pair."""
    return [{s * model.n_actions + a: p for a, p in row.items()} for s, row in enumerate(policy)]


def restarting_chain(model: Model) -> list[Row]:
    """The behaviour's chain, with one more state: each ending leads there, and it leads to the start."""
    chain = [mixture(row, model.moves) for row in choices(model, model.behavior)]
    for row in chain:
        if (ending := 1 - sum(row.values())) != 0:
            row[model.n_states] = fmpq(ending)
    return [*chain, model.start or dict.fromkeys(range(model.n_states), fmpq(1, model.n_states))]


def long_run_classes(model: Model) -> tuple[list[list[int]], list[int]]:
    """The closed classes that the restarting chain can reach, and the states that it passes on the way."""
    chain = restarting_chain(model)
    sources, targets = zip(*((i, j) for i, row in enumerate(chain) for j in row), strict=True)
    graph = csr_array(([1] * len(sources), (sources, targets)), shape=(len(chain), len(chain)))
    label = csgraph.connected_components(graph, connection="strong")[1].tolist()
    leaking = {label[i] for i, j in zip(sources, targets, strict=True) if label[i] != label[j]}
    classes: dict[int, list[int]] = {}
    for state in csgraph.breadth_first_order(graph, model.n_states, return_predecessors=False).tolist():
        classes.setdefault(-1 if label[state] in leaking else label[state], []).append(state)
    passed = classes.pop(-1, [])
    ends = model.n_states in targets
    require(model.start or (len(classes) == 1 and not ends), "the weights depend on a start that is not given")
    return list(classes.values()), passed


def state_weights(model: Model, arithmetic: Arithmetic = RATIONALS) -> dict[int, Any]:
    """The weights that are not zero. They sum to 1."""
    if model.state_weights is not None:
        return {state: arithmetic.number(weight) for state, weight in model.state_weights.items()}
    steps = [_long_run(model, arithmetic)] if model.time_limit is None else episode_steps(model, arithmetic)
    visits = mixture(dict.fromkeys(range(len(steps)), 1), steps)
    visits.pop(model.n_states, None)  # the restart is no state
    total = sum(visits.values())
    return {state: count / total for state, count in visits.items()}


def episode_steps(model: Model, arithmetic: Arithmetic) -> list[dict[int, Any]]:
    """The chance of being in each state, at each step before the time limit."""
    require(model.start, "the weights depend on a start that is not given")
    chain = [mixture(row, model.moves) for row in choices(model, model.behavior)]
    steps = [{state: arithmetic.number(p) for state, p in (model.start or {}).items()}]
    while len(steps) < (model.time_limit or 0):
        if not (later := mixture(steps[-1], chain)):
            break  # every episode has ended, however far off the limit is
        steps.append(later)
    return steps


def _long_run(model: Model, arithmetic: Arithmetic) -> dict[int, Any]:
    chain, (classes, passed) = restarting_chain(model), long_run_classes(model)

    def visits(states: list[int], stop_at_first: bool) -> dict[int, Any]:
        """Of a walk from the first of `states`, until it leaves them or, if asked, comes back."""
        place = {state: i for i, state in enumerate(states) if i or not stop_at_first}
        inner = arithmetic.matrix(
            [{place[j]: p for j, p in chain[s].items() if j in place} for s in states], len(states)
        )
        identity = arithmetic.identity(len(states))
        first = arithmetic.matrix([{0: 1}] + [{}] * (len(states) - 1), 1)
        return dict(zip(states, (identity - inner).transpose().solve(first).entries(), strict=True))

    arrivals = mixture(visits(passed, False), chain) if len(classes) > 1 else None
    weights: dict[int, Any] = {}
    for members in classes:
        chance = 1 if arrivals is None else sum(arrivals.get(state, 0) for state in members)
        round_trip = visits(members, True)
        length = sum(round_trip.values())
        weights |= {state: chance * count / length for state, count in round_trip.items()}
    return weights


def update_weights(model: Model, arithmetic: Arithmetic = RATIONALS) -> dict[int, Any]:
    """The non-zeros of D: for states or, with action features, for pairs."""
    weights = state_weights(model, arithmetic)
    if model.of_actions:
        return mixture(weights, choices(model, model.behavior))
    require_coverage(model, weights)
    return weights

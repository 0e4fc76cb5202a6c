"""The mean of a sampled rule on a small problem, exactly, from the rule and no formula for its matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from grl_spec.laws.law import NotApplicable
from grl_spec.learner_algorithms import Algorithm
from grl_spec.learner_definitions import TD
from grl_spec.learner_protocols import Vector
from grl_spec.learner_reference import pseudo_inverse
from grl_spec.learner_rule import Step, Vectors
from grl_spec.model import Model
from grl_spec.reference_weights import choices, mixture, state_weights


class Draw(NamedTuple):
    chance: Fraction
    step: Step
    next_state: int | None


def mean_system(algorithm: Algorithm, model: Model) -> tuple[fmpq_mat, fmpq_mat]:
    """G and g such that the mean direction at u is g − Gu; for a target that is held, of a whole period."""
    sampler, size = Sampler(algorithm, model), algorithm.vectors * model.n_features
    points = np.eye(size + 1, size, -1, dtype=int).astype(object)
    offset, *at_units = (sampler.mean(tuple(np.split(point, algorithm.vectors))) for point in points)
    matrix, column = _matrix([offset - each for each in at_units]).transpose(), _matrix([offset]).transpose()
    if algorithm.name in ("fitted", "target-periodic"):
        return _between_refreshes(algorithm, matrix, column)
    return matrix, column


def _between_refreshes(algorithm: Algorithm, matrix: fmpq_mat, offset: fmpq_mat) -> tuple[fmpq_mat, fmpq_mat]:
    """w starts at θ and follows its mean direction, for a period or until that is zero."""
    k = matrix.nrows() // 2
    rows = matrix.tolist()[:k]
    on_w, on_target = fmpq_mat([row[:k] for row in rows]), fmpq_mat([row[k:] for row in rows])
    gain = fmpq_mat(k, k) if algorithm.period else pseudo_inverse(on_w)
    for _ in range(algorithm.period or 0):
        gain += (_matrix(np.eye(k, dtype=int).tolist()) - on_w * gain) * _matrix([[algorithm.step_size]])[0, 0]
    return gain * (on_w + on_target), gain * fmpq_mat(offset.tolist()[:k])


class Sampler:
    def __init__(self, algorithm: Algorithm, model: Model) -> None:
        self.algorithm, self.model = algorithm, model
        self.weights = {state: _fraction(weight) for state, weight in state_weights(model).items()}
        self.draws = [list(self._draws(state)) for state in range(model.n_states)]

    def mean(self, u: Vectors) -> Any:
        model, rule = self.model, self.algorithm.rule
        spans_steps = isinstance(rule, TD) or rule.horizon > 1
        if spans_steps and model.state_weights is None and (model.time_limit or self._episodes_are_bounded()):
            return self._over_episodes(u)
        if isinstance(rule, TD):
            return self._by_conditional_means(u, rule)
        if rule.horizon == np.inf and not self._episodes_are_bounded():
            raise NotApplicable("there are infinitely many episodes to enumerate")
        paths = self._paths_from(self.weights, rule.horizon)
        return sum(chance * np.concatenate(self.algorithm.direction(u, path, 0)) for chance, path in paths)

    def _over_episodes(self, u: Vectors) -> Any:
        """The mean total of an episode over its mean length."""
        start = {state: _fraction(chance) for state, chance in (self.model.start or {}).items()}
        total: Any = 0
        length = Fraction(0)
        for chance, path in self._paths_from(start, self.model.time_limit or np.inf):
            total += chance * sum(np.concatenate(self.algorithm.direction(u, path, t)) for t in range(len(path)))
            length += chance * len(path)
        return total / length

    def _by_conditional_means(self, u: Vectors, rule: TD) -> Any:
        """A step is affine in the memory, and independent of it given the state. So it is enough to know
        m(s) = E[memory; state s]. With given weights, the same sums follow each start onwards."""
        algorithm, blank, states = self.algorithm, rule.blank(self.model.n_features), self.model.n_states
        seen = u[1:] if algorithm.has_target else u
        size = len(blank)
        fresh, inherited = 0, np.zeros((states, size, len(u) * len(u[0])), dtype=object)
        source, carried = np.zeros((states, size), dtype=object), np.zeros((states, size) * 2, dtype=object)
        for state, (chance, step, after) in ((s, draw) for s in range(states) for draw in self.draws[s]):
            results = [rule.advance(seen, memory, step) for memory in (blank, *np.eye(size, dtype=object))]
            moves = np.array([np.concatenate(algorithm.completed(u, move, step)) for move, _ in results])
            memories = np.array([memory for _, memory in results])
            fresh += self.weights.get(state, 0) * chance * moves[0]
            inherited[state] += chance * (moves[1:] - moves[0])
            if after is not None:
                source[after] += self.weights.get(state, 0) * chance * memories[0]
                carried[after, :, state] += chance * (memories[1:] - memories[0]).T
        system = np.eye(states * size, dtype=object) - carried.reshape(states * size, -1)
        try:
            means = _matrix(system).solve(_matrix(source.reshape(-1, 1))).entries()
        except ZeroDivisionError:
            raise NotApplicable("the trace does not fade, so it has no mean") from None
        return fresh + np.array([_fraction(mean) for mean in means]) @ inherited.reshape(states * size, -1)

    def _paths_from(self, start: dict[int, Fraction], limit: float) -> Iterator[tuple[Fraction, list[Step]]]:
        for state, weight in start.items():
            for chance, step, after in self.draws[state]:
                if after is None or limit == 1:
                    yield weight * chance, [step]
                else:
                    later = self._paths_from({after: weight * chance}, limit - 1)
                    yield from ((total, [step, *rest]) for total, rest in later)

    def _episodes_are_bounded(self) -> bool:
        alive = set(self.weights)
        for _ in self.draws:
            alive = {draw.next_state for state in alive for draw in self.draws[state] if draw.next_state is not None}
        return not alive

    def _draws(self, state: int) -> Iterator[Draw]:
        singles = [(action, draw) for action in self.model.behavior[state] for draw in self._taking(state, action)]
        for action, draw in singles:
            if "second_rho" not in self.algorithm.rule.keywords:
                yield draw
                continue
            # The value of an action has the action fixed, so only its outcome is drawn again.
            others = [other for taken, other in singles if taken == action or not self.model.of_actions]
            for chance, second, _ in others:
                both = replace(
                    draw.step,
                    second_x_next=second.x_next,
                    second_discount=second.discount,
                    second_rho=second.rho,
                )
                yield Draw(draw.chance * chance / sum(other.chance for other in others), both, draw.next_state)

    def _taking(self, state: int, action: int) -> Iterator[Draw]:
        model, pair = self.model, state * self.model.n_actions + action
        behavior, target = (_fraction(policy[state].get(action, fmpq())) for policy in (model.behavior, model.target))
        x = self._vector(model.features[pair if model.of_actions else state])
        for after, chance, reward in model.outcomes[pair]:
            discount = _fraction(model.discount) * (after is not None)
            step = Step(x, _fraction(reward), discount, self._successor(after), target / behavior, target)
            yield Draw(behavior * _fraction(chance), step, after)

    def _successor(self, state: int | None) -> Vector:
        model = self.model
        if state is None:
            return self._vector({})
        chosen = choices(model, model.target)[state] if model.of_actions else {state: 1}
        return self._vector(mixture(chosen, model.features))

    def _vector(self, row: dict[int, Any]) -> Vector:
        return np.array([_fraction(row.get(i, fmpq())) for i in range(self.model.n_features)])


def _fraction(number: fmpq) -> Fraction:
    return Fraction(int(number.p), int(number.q))


def _matrix(rows: Sequence[Any] | Vector) -> fmpq_mat:
    return fmpq_mat([[fmpq(*entry.as_integer_ratio()) for entry in row] for row in rows])

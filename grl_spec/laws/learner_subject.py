"""Drives a learner and the reference through the same calls, and compares their weights after each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from grl_spec.errors import InputError
from grl_spec.laws.law import Violated, Violation
from grl_spec.learner_algorithms import Algorithm
from grl_spec.learner_protocols import MakeLearner, Vector
from grl_spec.learner_reference import ReferenceLearner, sized_vector
from grl_spec.learner_rule import Step
from grl_spec.strategies.learner_runs import Run

# A learner may keep any of its state in single precision, where the laws cannot see it.
UNIT = float(np.finfo(np.float32).eps) / 2
LARGEST = float(np.finfo(np.float32).max) * UNIT
# The longest chain of roundings in one update, besides its two inner products.
ROUNDINGS = 12
MOST_REPLAYS = 32  # beyond so many explanations of the weights, a run is followed no further
POSITIONAL = ("x", "reward", "discount", "x_next", "rho")


@dataclass(frozen=True)
class LearnerSubject:
    make_learner: MakeLearner
    algorithm: Algorithm
    seed: int = 0

    def __post_init__(self) -> None:
        if not callable(self.make_learner):
            raise InputError(
                f"make_learner is a {type(self.make_learner).__name__}, but must be a function of "
                "n_features and step_size that returns a new learner"
            )

    def disagreement(self, run: Run) -> Violation | None:
        trial = Trial(self, run)
        return next(filter(None, (trial.mismatch() for _ in trial.play())), None)


class Trial:
    """`calls` is all that has been done to the learner, as Python that repeats it."""

    def __init__(self, subject: LearnerSubject, run: Run) -> None:
        self._algorithm, self._run, self._steps = subject.algorithm, run, 0
        step_size = float(subject.algorithm.step_size or run.step_size)
        self.calls: list[str] = []
        self._seen: list[Step] = []
        # One, except under replay, where there is one for each series of draws that explains the weights.
        self._references = [ReferenceLearner(subject.algorithm, run.n_features, step_size)]
        make = partial(subject.make_learner, run.n_features, step_size)
        self._learner = self._do(f"learner = make_learner({run.n_features}, {step_size})", make)

    def play(self) -> Iterator[None]:
        """Pauses wherever the weights can be compared."""
        for episode in self._run.episodes:
            if episode.weights is not None and self._algorithm.name != "lstd":
                self._assign(episode.weights)
                yield
            self._call("start_episode")
            for step in episode.steps:
                self._update(step)
                yield
            if self._algorithm.rule.horizon > 1 or hasattr(self._learner, "end_episode"):
                self._call("end_episode")
                yield
            for _ in range(2 if self._algorithm.name == "fitted" else 0):
                self._call("sweep")
                yield

    def mismatch(self) -> Violation | None:
        actual = self._guarded("learner.weights", lambda: np.array(self._learner.weights, dtype=float))
        possible = [reference for reference in self._references if self._explains(reference, actual)]
        if possible or not self._references:
            self._references = possible if len(possible) <= MOST_REPLAYS else []
            return None
        wanted = [float(entry.value) for entry in self._references[-1].weights]
        count = f"{self._steps} step{'s' * (self._steps != 1)}"
        return self._violation(
            f"after {count}, the weights are not those of {self._algorithm.name}",
            weights=actual,
            expected=wanted,
        )

    def _explains(self, reference: ReferenceLearner, actual: Vector) -> bool:
        expected = reference.weights
        size = max(1.0, *(entry.size for entry in expected))
        tolerance = (self._steps + 1) * (2 * len(expected) + ROUNDINGS) * UNIT * size
        if actual.shape != expected.shape:
            return False
        return size > LARGEST or bool((abs(actual - [float(e.value) for e in expected]) <= tolerance).all())

    def _learn(self, step: Step) -> None:
        self._seen.append(step)
        if self._algorithm.name == "replay":
            stored = self._seen[-self._algorithm.capacity :]
            branches = (reference.replaying(old) for reference in self._references for old in stored)
            self._references = list({branch.state: branch for branch in branches}.values())
        else:
            self._references[0].update(step)

    def _assign(self, weights: list[float]) -> None:
        assign = partial(setattr, self._learner, "weights", np.array(weights))
        self._do(f"learner.weights = {_text(np.array(weights))}", assign)
        for reference in self._references:
            reference.assign(weights)

    def _call(self, method: str) -> None:
        self._do(f"learner.{method}()", lambda: getattr(self._learner, method)())
        for reference in self._references:
            getattr(reference, method)()

    def _update(self, step: Step) -> None:
        given = {name: getattr(step, name) for name in POSITIONAL + self._algorithm.rule.keywords}
        lent = {name: v.copy() if isinstance(v, np.ndarray) else v for name, v in given.items()}
        text = ", ".join(f"{name}={_text(value)}" for name, value in given.items())
        keywords = {name: lent[name] for name in self._algorithm.rule.keywords}
        self._do(f"learner.update({text})", lambda: self._learner.update(*map(lent.get, POSITIONAL), **keywords))
        for name in given:
            if not np.array_equal(given[name], lent[name]):
                raise Violated(self._violation(f"update changed its argument {name}, which is the caller's"))
        self._learn(Step(**{name: _exact(value) for name, value in given.items()}))
        self._steps += 1

    def _do(self, text: str, action: Callable[[], Any]) -> Any:
        self.calls.append(text)
        return self._guarded(text.partition("(x=")[0], action)

    def _guarded(self, text: str, action: Callable[[], Any]) -> Any:
        try:
            with np.errstate(all="ignore"):
                return action()
        except Exception as error:  # the learner is the user's code, which may raise anything
            raise Violated(self._violation(f"{text} raised {type(error).__name__}: {error}")) from error

    def _violation(self, message: str, **values: object) -> Violation:
        calls = {f"call {number}": text for number, text in enumerate(self.calls, 1)}
        return Violation(message, {**calls, **values})


def _exact(value: Any) -> Any:
    return sized_vector(value) if isinstance(value, np.ndarray) else Fraction(value)


def _text(value: Any) -> str:
    return f"np.array({value.tolist()})" if isinstance(value, np.ndarray) else str(value)

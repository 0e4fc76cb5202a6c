"""An analyzer under test, and one problem on which the laws try it."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq
from hypothesis import strategies as st

from grl_spec.analysis_protocols import Analyzer, Floats
from grl_spec.errors import InputError
from grl_spec.laws.law import NotApplicable, Violated, Violation, search
from grl_spec.laws.region import require_count
from grl_spec.model import Model, read_model
from grl_spec.reference_weights import RATIONALS, update_weights
from grl_spec.strategies.documents import Document


class Withheld(Exception):
    """On this problem the analyzer gave None for a figure, as the protocol allows."""


@dataclass(frozen=True)
class Subject:
    analyze: Analyzer
    seed: int
    max_examples: int

    def __post_init__(self) -> None:
        if not callable(self.analyze):
            raise InputError(f"analyze: must be callable, not {type(self.analyze).__name__}")
        require_count("max_examples", self.max_examples, 1)

    def search(self, problems: st.SearchStrategy[Document], fault: Callable[["Case"], str | None]) -> Violation | None:
        """The simplest problem that shows a fault."""
        judged = False

        def violation_in(example: tuple[Document, int]) -> Violation | None:
            nonlocal judged
            try:
                message = fault(Case(self.analyze, *example))
            except Withheld:
                return None
            judged = True
            return None if message is None else Violation(message, {"problem": example[0]})

        examples = st.tuples(problems, st.integers(0, 2**32))
        violation = search(examples, violation_in, seed=self.seed, max_examples=self.max_examples)
        if violation is None and not judged:
            raise NotApplicable("the analyzer gave None for what the law needs, on every problem")
        return violation


class Case:
    """One problem, what the analyzer says of it, and random numbers."""

    def __init__(self, analyze: Analyzer, document: Document, seed: int) -> None:
        self.analyze, self.document, self.model = analyze, document, read_model(document)
        self.random = np.random.default_rng(seed)

    @cached_property
    def _result(self) -> Any:
        try:
            return self.analyze(deepcopy(self.document))  # it may take the keys apart
        except Exception as error:  # the analyzer is the user's code, which may raise anything
            message = f"the analyzer raised {type(error).__name__}: {error}"
            raise Violated(Violation(message, {"problem": self.document})) from error

    def __getitem__(self, name: str) -> Any:
        if not hasattr(self._result, name):
            raise NotApplicable(f"the analyzer's result has no `{name}`")
        return _given(getattr(self._result, name))

    def bellman(self, values: Floats) -> Floats:
        return np.array(self["bellman"](values.copy()))

    def project(self, values: Floats) -> Floats:
        return np.array(_given(self["project"](values.copy())))

    @property
    def verdict(self) -> str:
        return str(getattr(self._result, "verdict", self._result))

    @cached_property
    def weights(self) -> Floats:
        return dense([update_weights(self.model)], len(self.model.features)).ravel()

    @cached_property
    def features(self) -> Floats:
        return dense(self.model.features, self.model.n_features)

    @property
    def tolerance(self) -> float:
        """Elimination on n rows leaves a weight at most about 10n³ roundings from exact; sums add far fewer."""
        return (10 * len(self.model.features) ** 3 + 100) * float(np.finfo(float).eps)

    @cached_property
    def projection_tolerance(self) -> float:
        """A projection magnifies errors by the condition number of D^½Φ on its range, and values by D^−½."""
        rank = _exact_rank(self.model)
        singular = np.linalg.svd(np.sqrt(self.weights)[:, None] * self.features, compute_uv=False)[:rank]
        return self.tolerance * (singular[0] / singular[-1] if rank else 1)

    def values(self) -> Floats:
        return self.random.uniform(-1, 1, len(self.weights))

    def norm(self, values: Floats) -> float:
        return float(np.sqrt(self.weights @ values**2))


def dense(rows: list[dict[int, fmpq]], width: int) -> Floats:
    return np.array([[float(row.get(column, 0)) for column in range(width)] for row in rows])


def _given(figure: Any) -> Any:
    if figure is None:
        raise Withheld
    return figure


def _exact_rank(model: Model) -> int:
    return int(RATIONALS.matrix([model.features[row] for row in update_weights(model)], model.n_features).rank())

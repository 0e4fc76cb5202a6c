"""Evidence that is no proof: the spec's seeded laws, run on the floating-point code."""

from typing import Any

import grl_impl as grl
import grl_spec
from grl_spec.verdict import Verdict

from .proof import Proof, trial

PROBLEMS = 10  # for each law; the test suite tries many more


def _verdicts_are_exact(ridge: Any) -> bool:
    def verdict(document: Any) -> Verdict:
        return grl.analyze(grl.Problem(**document), grl.TD(ridge=ridge)).verdict

    return grl_spec.check_analyzer(verdict, max_examples=PROBLEMS).passed


def _is_the_gaussian_process(noise_factor: int) -> bool:
    return grl_spec.check_field(lambda kernel, noise: grl.Field(kernel, noise * noise_factor), grl.RBF(), 2).passed


PROOFS: list[Proof[Any]] = [
    trial(
        "verdict-laws",
        "On generated problems, hard ones included, TD(0)'s verdict is that of exact arithmetic or is undecided, "
        "and survives relabelling the states and rotating the features.",
        argument=_verdicts_are_exact,
        subject=0,
        broken_twin=10**6,
    ),
    trial(
        "field-laws",
        "With an RBF kernel in 2 dimensions, `Field` obeys the laws of `grl_spec.check_field`.",
        argument=_is_the_gaussian_process,
        subject=1,
        broken_twin=2,
    ),
]

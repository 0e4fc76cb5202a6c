"""The three answers. `docs/verdicts.md` says what each promises."""

from decimal import ROUND_CEILING, Context
from typing import Literal

Verdict = Literal["converges", "diverges", "undecided"]

# How a system (A, b) is used: u ← u + α(b − Au) for small α; the same with α = 1; or by solving Au = b.
Kind = Literal["flow", "map", "solve"]

Theorem = Literal["small-ratios", "aggregation", "dominance", "on-policy", "emphatic", "least-squares"]


def bound_in_words(bound: float) -> str:
    """An upper bound in two digits, rounded up so that it is still one."""
    return f"{float(Context(2, ROUND_CEILING).create_decimal(str(bound))):.2g}"

"""Importance ratios get the mean right, and can make the second moment grow."""

from itertools import product
from typing import Any

import sympy
from sympy import Matrix, Rational, symarray

from grl_impl.learners.emphatic import follow_on_rule
from grl_impl.learners.multistep import prepended, weighed
from grl_impl.learners.rule import Transition
from grl_impl.learners.td import TD, td_rule

from .proof import Formula, Proof, Scope, exact, positive, vanishes

HALF = Rational(1, 2)
# The target always takes one of two actions, and the behaviour takes each half the time.
RATIOS = (0, 2)


def _corrects_the_action(rule: Formula) -> bool:
    target, behavior, delta, z = sympy.symbols("pi mu delta z")
    return vanishes(behavior * rule(target / behavior, delta, z) - target * rule(1, delta, z))


def _returns_have_infinite_variance(prepend: Formula) -> bool:
    """Only episodes that always take the target's action pay. Each further loop multiplies a term as below."""
    stay, later = Rational(9, 10), (1, 0, sympy.Symbol("rho", positive=True))

    def estimate(whole: Any) -> Any:
        return weighed(whole, ordinary=True)[0]

    first_term = HALF * (1 - stay) * estimate(prepend(1, 0, 2, (0, 1, 1)))
    factor = estimate(prepend(0, 1, 2, later)) / estimate(later)
    return vanishes([first_term - (1 - stay), HALF * stay * factor - stay, HALF * stay * factor**2 - Rational(9, 5)])


def _emphasis_has_infinite_variance(follow_on: Formula) -> bool:
    F, discount = sympy.Symbol("F", positive=True), Rational(9, 10)
    mean, square = (sum(HALF * follow_on(F, rho, discount, 1) ** power for rho in RATIOS) for power in (1, 2))
    return vanishes(mean - (discount * F + 1)) and positive(square - Rational(81, 50) * F**2)


def _samples_need_smaller_steps(learner: Any) -> bool:
    (w,), alpha = symarray("w", 1), sympy.Symbol("alpha", positive=True)
    steps = [Transition(Matrix([x]), 0, Rational(4, 5), Matrix([2]), rho) for x, rho in product((1, 2), RATIOS)]
    factors = [exact(1 + alpha * learner.change(step, Matrix([w])).w[0] / w) for step in steps]
    mean, square = (sum(factor**power for factor in factors) / len(factors) for power in (1, 2))
    return vanishes([mean - (1 - alpha / 10), square - (1 + alpha * (alpha - Rational(1, 5)))])


PROOFS: list[Proof[Any]] = [
    Proof(
        "ratio-corrects-action",
        "For each action, μ times the update with the ratio π/μ is π times the update with no ratio.",
        Scope.ALL_SIZES,
        _corrects_the_action,
        td_rule,
        lambda rho, delta, z: z * delta,
    ),
    Proof(
        "return-second-moment",
        "One state, γ = 1 and a uniform behaviour over two actions. The target's action loops with chance 9/10, "
        "or else pays 1 and ends. The weighted return has mean Σ (9/10)ᵏ/10 = 1 and second moment Σ (9/5)ᵏ/5.",
        Scope.INSTANCE,
        _returns_have_infinite_variance,
        prepended,
        lambda reward, discount, rho, later: prepended(reward, discount, min(rho, 1), later),
    ),
    Proof(
        "emphasis-second-moment",
        "On `example:theta-2theta` the mean of the follow-on trace obeys F ← 9F/10 + 1, while its second "
        "moment grows by more than 81/50 a step.",
        Scope.INSTANCE,
        _emphasis_has_infinite_variance,
        follow_on_rule,
        lambda follow_on, rho, beta, interest: follow_on_rule(follow_on, min(rho, 1), beta, interest),
    ),
    Proof(
        "step-second-moment",
        "On `example:theta-2theta` with γ = 4/5 and independent samples, a step multiplies the mean of w by "
        "1 − α/10, and the mean of w² by 1 + α(α − 1/5).",
        Scope.INSTANCE,
        _samples_need_smaller_steps,
        TD(),
        TD(ridge="1/100"),
    ),
]

"""What the agents' safeguards do, and do not do, by running their own code on symbols."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy
from sympy import Matrix, Rational

from grl_impl.agents.online import OnlineCritic
from grl_impl.agents.targets import bootstrap_targets, state_values
from grl_impl.kernels import profiles

from .exact_fields import EXACT_TEST, NOISE, diverges, influence, narrow_rbf, rbf_gram
from .proof import Formula, Proof, Scope, positive, vanishes


def _lower_bound(mean: Any, deviation: Any, pessimism: Any, scale: Any = 1) -> Any:
    critic: Any = SimpleNamespace(settings=SimpleNamespace(pessimism=pessimism), scale=scale)
    memory: Any = SimpleNamespace(field=SimpleNamespace(mean_and_std=lambda _: (mean, deviation)))
    return OnlineCritic._bound(critic, memory, np.empty(0))


def _is_pessimistic(bound: Formula) -> bool:
    mean = sympy.Symbol("mean", real=True)
    deviation, pessimism, scale = sympy.symbols("deviation pessimism scale", positive=True)
    value = bound(mean, deviation, pessimism, scale)
    return positive(mean - value, -value.diff(pessimism)) and vanishes(value.subs(deviation, 0) - mean)


def _keeps_the_range(clip: bool) -> bool:
    low = sympy.Symbol("low", real=True)
    odds, below, above, outside, place = sympy.symbols("odds below above outside place", positive=True)
    discount, high = odds / (1 + odds), low + below + above
    inside = low + (high - low) * place / (1 + place)
    next_values, ends = np.tile(np.array([low - outside, low + below, high + outside]), 2), np.repeat([False, True], 3)
    settings: Any = SimpleNamespace(clip=True, discount=discount)
    steps: Any = SimpleNamespace(rewards=np.where(ends, inside, (1 - discount) * inside), terminated=ends)
    targets = bootstrap_targets(settings, steps, next_values, (low, high) if clip else (-sympy.oo, sympy.oo))
    return positive(*(targets - low), *(high - targets))


def _two_cautious_fields_diverge(profile: Formula) -> bool:
    """A deviation does not depend on the values, so it may be any positive number."""
    gram = rbf_gram(profile, Rational(7, 8), range(3), range(3))
    middle = influence(gram, gram, [NOISE] * 3).row(1)
    fields = [Matrix(sympy.symbols(f"{name}:3", real=True)) for name in "ab"]
    pessimism, *deviations = sympy.symbols("pessimism deviation:2", positive=True)
    bounds = [
        np.array([[_lower_bound((middle * values)[0], deviation, pessimism)]])
        for values, deviation in zip(fields, deviations, strict=True)
    ]
    settings: Any = SimpleNamespace(backup="max", beta=1)
    ahead = [state_values(settings, own, other)[0] for own, other in (bounds, bounds[::-1])]
    values = Matrix(fields)
    targets = Matrix([Rational(99, 100) * value for value in ahead for _ in range(3)])
    return diverges((values - targets).jacobian(values))


PROOFS: list[Proof[Any]] = [
    Proof(
        "lower-bound-falls",
        "The online agent's bound is the mean where the deviation is 0. Elsewhere it is lower, and falls as κ grows.",
        Scope.ALL_SIZES,
        _is_pessimistic,
        _lower_bound,
        lambda mean, deviation, pessimism, scale: _lower_bound(mean, -deviation, pessimism, scale),
    ),
    Proof(
        "clipped-target",
        "If r/(1 − γ) lies between the limits, or r itself on a step that terminates, so does the target, whether "
        "the next value is below, between or above them. The ends follow by continuity.",
        Scope.ALL_SIZES,
        _keeps_the_range,
        True,
        False,
    ),
    Proof(
        "cautious-fields-unstable",
        "States 0, 1 and 2 have one action, which leads to 1, and are updated equally often; γ = 99/100. With "
        "k = 7/8 between RBF neighbours and noise 1/100, the mean update of two fields that bootstrap from each "
        "other's lower bound is unstable for every κ.",
        Scope.INSTANCE,
        _two_cautious_fields_diverge,
        profiles.rbf,
        narrow_rbf,
        (EXACT_TEST,),
    ),
]

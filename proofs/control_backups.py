"""The backups of control: which are non-expansions, their limits, and the bias of the max and of Double Q."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import pairwise, product
from typing import Any

import sympy
from flint import arb, fmpq
from sympy import Rational

from grl_impl.learners import backups
from grl_impl.learners.control.learners import DoubleQLearning, QLearning
from grl_impl.learners.control.rules import fill_greedy

from .proof import Formula, Method, Proof, Scope, exact, positive, vanishes

ACTIONS = 3
MONOTONE = "the mean of a quantity that is never negative is not negative"

q, others = (sympy.symbols(f"{name}:{ACTIONS}", real=True) for name in ("q", "other"))
top, beta = sympy.Symbol("top", real=True), sympy.Symbol("beta", positive=True)
gaps = sympy.symbols(f"gap:{ACTIONS}", positive=True)


def _in_every_order() -> Iterator[list[Any]]:
    """Values whose comparisons SymPy can decide. Between them they cover all values, ties included."""
    for ranks in product(range(ACTIONS), repeat=ACTIONS):
        yield [top - sum(gaps[:rank]) for rank in ranks]


def greedy_value(learner: Any, values: Any, second_copy: Any = None) -> Any:
    shares = [Fraction()] * len(values)
    fill_greedy(shares, values, Fraction())
    return exact(sympy.sympify(learner.next_value(values, second_copy or values, shares, 0, 1)))


def _is_the_largest(learner: Any) -> bool:
    for values in _in_every_order():
        excess = [sympy.expand(greedy_value(learner, values, others) - value) for value in values]
        if 0 not in excess or not all(each.is_nonnegative for each in excess):
            return False
    return True


def _averages_the_other_copy(learner: Any) -> bool:
    for values in _in_every_order():
        value = sympy.expand(greedy_value(learner, values, others))
        shares = [value.diff(other) for other in others]
        rest = value - sum(share * other for share, other in zip(shares, others, strict=True))
        if rest != 0 or sum(shares) != 1 or not all(share.is_nonnegative for share in shares):
            return False
    return True


def _has_mean(wanted: Any) -> Callable[[Any], bool]:
    def argument(learner: Any) -> bool:
        draws = list(product((Rational(0), Rational(2)), (Rational(-1), Rational(1))))
        estimates = [greedy_value(learner, *copies) for copies in product(draws, repeat=2)]
        return vanishes(sum(estimates) / len(estimates) - wanted)

    return argument


def _slopes_are_a_policy(formulas: tuple[Formula, ...]) -> bool:
    weights = [sympy.exp(beta * value) for value in q]
    return all(
        vanishes(sympy.cancel(sympy.expand(formula(q, top, beta).diff(value) - weight / sum(weights))))
        for formula in formulas
        for value, weight in zip(q, weights, strict=True)
    )


def _is_steeper_than_one(formula: Formula) -> bool:
    slope = formula([q[0], Rational(0)], Rational(0), Rational(1)).diff(q[0]).subs(q[0], 2)
    # All that matters of e² is that it exceeds 1.
    return positive(slope.replace(sympy.exp, lambda power: (1 + gaps[0]) ** (power / 2)) - 1)


def _crosses_three_times(formula: Formula) -> bool:
    def gap(value: arb) -> Any:
        pairs = (fmpq(122, 1000), fmpq(66, 100)), (fmpq(33, 1000), fmpq(99, 100))
        values = [reward + fmpq(98, 100) * stay * value for reward, stay in pairs]
        return formula(values, value, arb(fmpq(1695, 100))) - value

    found = [gap(arb(fmpq(twentieths, 20))) for twentieths in (10, 13, 16, 20)]
    return all(before * after < 0 for before, after in pairwise(found))  # true only of every point in the ball


def _runs_from_the_mean_to_the_max(formula: Formula) -> bool:
    values = [top, top - gaps[0], top - gaps[1]]
    fading = {sympy.exp(-beta * gap): 0 for gap in gaps}
    sharpest = formula(values, top, beta).xreplace(fading)
    return vanishes([formula(q, top, beta).subs(beta, 0) - sum(q) / ACTIONS, sharpest - top])


PROOFS: list[Proof[Any]] = [
    Proof(
        "max-dominates",
        f"With {ACTIONS} actions in any order, Q-learning's next value is one of the estimates, and none exceeds it.",
        Scope.FIXED_SIZE,
        _is_the_largest,
        QLearning(),
        DoubleQLearning(),
        (MONOTONE,),
    ),
    Proof(
        "double-averages",
        f"With {ACTIONS} actions in any order, Double Q's next value is an average of the other copy, with shares "
        "that depend only on the first.",
        Scope.FIXED_SIZE,
        _averages_the_other_copy,
        DoubleQLearning(),
        QLearning(),
        ("the mean of a product of independent quantities is the product of their means",),
    ),
    Proof(
        "max-mean",
        "Two actions are worth 1 and 0, and each estimate is off by ±1 independently. The max has mean 5/4.",
        Scope.INSTANCE,
        _has_mean(Rational(5, 4)),
        QLearning(),
        DoubleQLearning(),
    ),
    Proof(
        "double-mean",
        "With two independent copies of those estimates, Double Q's next value has mean 3/4.",
        Scope.INSTANCE,
        _has_mean(Rational(3, 4)),
        DoubleQLearning(),
        QLearning(),
    ),
    Proof(
        "log-sum-exp-slopes",
        f"With {ACTIONS} actions, the gradient of mellowmax and of the soft backup is the softmax policy, "
        "whose entries are positive and sum to 1.",
        Scope.FIXED_SIZE,
        _slopes_are_a_policy,
        (backups.mellowmax, backups.soft),
        (lambda values, largest, sharpness: backups.mellowmax(values, largest, 2 * sharpness),),
        ("the mean value theorem", "Banach's fixed-point theorem"),
    ),
    Proof(
        "boltzmann-slope",
        "At q = (2, 0) and β = 1, the Boltzmann backup rises faster than the first value.",
        Scope.INSTANCE,
        _is_steeper_than_one,
        backups.boltzmann,
        backups.mellowmax,
    ),
    Proof(
        "boltzmann-fixed-points",
        "In one state with γ = 0.98, actions pay 0.122 and 0.033, and stay with chances 0.66 and 0.99. At "
        "β = 16.95 the Boltzmann backup has a fixed point between each two of the values 0.5, 0.65, 0.8 and 1.",
        Scope.INSTANCE,
        _crosses_three_times,
        backups.boltzmann,
        backups.mellowmax,
        ("the intermediate value theorem",),
        Method.BALLS,
    ),
    Proof(
        "boltzmann-limits",
        f"With {ACTIONS} actions, the Boltzmann backup is the plain mean of the values at β = 0, and tends to "
        "the largest as β grows, if one is largest.",
        Scope.FIXED_SIZE,
        _runs_from_the_mean_to_the_max,
        backups.boltzmann,
        lambda values, largest, sharpness: backups.boltzmann(values, largest, 1 + sharpness),
        ("exp(−βg) tends to 0 for g > 0",),
    ),
]

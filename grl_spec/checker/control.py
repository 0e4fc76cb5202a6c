"""Checks a witness about a control learner. `docs/control.md` states the theorems."""

from collections.abc import Sequence
from typing import Any

from flint import acb_mat, arb, arb_mat, fmpq_mat

from grl_spec.certificate import Control
from grl_spec.checker.balls import is_positive_definite
from grl_spec.checker.control_model import Learning
from grl_spec.checker.control_tables import check_table
from grl_spec.errors import InputError
from grl_spec.model import require
from grl_spec.reference_weights import BALLS, RATIONALS, mixture
from grl_spec.verdict import Verdict

MOST_BRANCHES = 4000
NEWTON_STEPS = 6
SETTLED = 2.0**-70
MOST_ENTRIES = 4_000_000  # of the features, as a dense table


def check_control(learning: Learning, witness: Control) -> Verdict:
    if witness.theorem not in ("averager", "melo", "ray"):
        check_table(learning, witness.theorem)
        return "converges"
    require(learning.is_fixed and not learning.is_sarsa, "the theorem needs Q-learning with a fixed behavior")
    require(learning.choices, "nothing is bootstrapped from")
    if witness.theorem == "ray":
        _check_ray(Span(learning), witness)
        return "diverges"
    require(not learning.is_double, "the theorem is not about Double Q-learning")
    (_check_averager if witness.theorem == "averager" else _check_melo)(Span(learning), witness)
    return "converges"


class Span:
    """The update b + γ·inflow·V(ahead·y) − decay·y, where w = Bᵀy for the echelon basis B of the updated features."""

    def __init__(self, learning: Learning) -> None:
        self.learning, pairs = learning, list(learning.weights)
        self._columns = sorted({column for pair in pairs for column in learning.features(pair)})
        require(
            0 < len(self._columns) * max(len(pairs), len(learning.choices)) <= MOST_ENTRIES, "it is empty or too large"
        )
        features = self._features(pairs)
        echelon, self.size = features.rref()
        basis = fmpq_mat(echelon.tolist()[: self.size])
        pivots = [next(j for j, x in enumerate(row) if x) for row in basis.tolist()]
        self.pivots = [self._columns[j] for j in pivots]
        ahead = (self._features(learning.choices) * basis.transpose()).tolist()
        self.ahead = dict(zip(learning.choices, ahead, strict=True))
        weighted = [
            [learning.weights[p] * row[j] for j in pivots] for p, row in zip(pairs, features.tolist(), strict=True)
        ]
        place = {state: i for i, state in enumerate(learning.next_states)}
        moves = [{place[state]: p for state, p in learning.model.moves[pair].items()} for pair in pairs]
        pull, self.gram = arb_mat(weighted).transpose(), arb_mat(basis * basis.transpose())
        self.decay = pull * arb_mat(features * basis.transpose()) + BALLS.identity(self.size) * arb(learning.ridge)
        self.inflow = pull * BALLS.matrix(moves, len(place))

    def _features(self, pairs: Sequence[int]) -> Any:
        place = {column: j for j, column in enumerate(self._columns)}
        rows = [{place[c]: x for c, x in self.learning.features(pair).items() if c in place} for pair in pairs]
        return RATIONALS.matrix(rows, len(place))


def _check_averager(span: Span, witness: Control) -> None:
    learning, scales = span.learning, [arb(scale) for scale in witness.vector]
    require(len(scales) == span.size and all(scale > 0 for scale in scales), "the scales are not all positive")
    sizes = {pair: _dot(map(abs, row), scales) for pair, row in span.ahead.items()}
    largest = [max(sizes[pair].upper() for pair in learning.available[state]) for state in learning.next_states]
    for j, (decay, inflow) in enumerate(zip(span.decay.tolist(), span.inflow.tolist(), strict=True)):
        others = _dot((0 if k == j else abs(x) for k, x in enumerate(decay)), scales)
        pull = others + learning.modulus * _dot(map(abs, inflow), largest)
        require(decay[j] * scales[j] > pull, "a weight is pulled harder than it decays")


def _check_melo(span: Span, witness: Control) -> None:
    """Each test counts all the actions of the states that are still open, so it covers every policy on them."""
    learning = span.learning
    require(sorted(witness.states) == learning.next_states, "the order does not list the next states")
    arrivals, modulus = mixture(learning.weights, learning.model.moves), arb(learning.modulus)
    moment = span.gram * span.decay + span.gram * arb(learning.ridge)  # B(Σ + 2κI)Bᵀ

    def holds(chosen: dict[int, list[Any]]) -> bool:
        rows = [(arrivals[state] * modulus * modulus, row) for state, rows in chosen.items() for row in rows]
        weighted = arb_mat([[weight * x for x in row] for weight, row in rows])
        return is_positive_definite(acb_mat(moment - weighted.transpose() * arb_mat([list(row) for _, row in rows])))

    pending = [{s: list({tuple(span.ahead[pair]) for pair in learning.available[s]}) for s in witness.states}]
    for _ in range(MOST_BRANCHES):
        if pending and not holds(chosen := pending.pop()):
            still_open = [state for state, rows in chosen.items() if len(rows) > 1]
            require(still_open, "the condition fails for a policy")
            pending += [chosen | {still_open[0]: [row]} for row in chosen[still_open[0]]]
    require(not pending, "the condition takes too many tests")


def _check_ray(span: Span, witness: Control) -> None:
    learning = span.learning
    require(len(witness.vector) == learning.width, "the direction has the wrong length")
    guess = [arb(witness.vector[column]) for column in span.pivots]
    policy = [
        max((span.ahead[pair] for pair in learning.available[state]), key=lambda row: _dot(row, guess).mid())
        for state in learning.next_states
    ]
    slope = span.inflow * arb_mat(policy) * arb(learning.model.discount) - span.decay
    *direction, rate = _eigenpair_near(slope, guess)
    require(rate > 0, "the weights need not grow along the direction")
    for state, best in zip(learning.next_states, policy, strict=True):
        for rival in (span.ahead[pair] for pair in learning.available[state]):
            lead = _dot((x - y for x, y in zip(best, rival, strict=True)), direction)
            require(rival == best or lead > 0, "the policy need not be greedy along the direction")


def _eigenpair_near(matrix: arb_mat, guess: list[arb]) -> list[arb]:
    """Balls that hold a real eigenvector, and then its eigenvalue.

    With M the bordered matrix below, the corrections (u, m) solve (u, m) = M⁻¹(m·u − residual, 0). If that map
    keeps a cube, Brouwer's theorem puts a solution in it.
    """
    value = (_dot((matrix * _column(guess)).entries(), guess) / _dot(guess, guess)).mid()
    for _ in range(NEWTON_STEPS):  # the witness has only the digits of a double
        shifted = matrix - BALLS.identity(len(guess)) * value
        rows = [[*row, -x] for row, x in zip(shifted.tolist(), guess, strict=True)]
        inverse, residuals = arb_mat([*rows, [*guess, arb(0)]]).inv(), (shifted * _column(guess)).entries()
        steps = (inverse * _column([*(-r for r in residuals), arb(0)])).entries()
        radius = 2 * max(abs(step).upper() for step in steps) + arb(2) ** -200
        steps = (inverse * _column([*(arb(0, 1) * radius * radius - r for r in residuals), arb(0)])).entries()
        balls = [x + step for x, step in zip([*guess, value], steps, strict=True)]
        if radius < SETTLED and all(abs(step) < radius for step in steps):
            return balls
        *guess, value = (ball.mid() for ball in balls)
    raise InputError("the direction is not near enough to an eigenvector")


def _column(entries: Sequence[arb]) -> arb_mat:
    return arb_mat([[entry] for entry in entries])


def _dot(first: Any, second: Sequence[arb]) -> arb:
    return sum((x * y for x, y in zip(first, second, strict=True)), arb(0))

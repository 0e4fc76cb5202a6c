"""Why TD(0) is stable for any features of a kind.

Write F for the flows dᵢPᵢⱼ, with no discount. Then A = Φᵀ(D − γF)Φ is linear in d and F, and each term
involves at most two states. So an identity that is linear in them, and holds for two states, holds for all.
"""

from itertools import product
from typing import Any

import sympy
from sympy import Matrix

from grl_impl.learners.td import TD, td_system

from .learner_processes import SymbolicProcess, any_chain
from .proof import Proof, Scope, same_matrix, vanishes

TERM_BY_TERM = "an identity that is linear in the weights and flows holds if it holds for each term"
DISSIPATIVE = "a matrix whose symmetric part is positive definite is stable (Lyapunov)"
DEFINITE = "if M + Mᵀ is positive definite, ΦᵀMΦ is stable outside the null space of Φ (Lyapunov)"

STATES = range(2)
gamma = sympy.Symbol("gamma", nonnegative=True)
flows = Matrix(2, 2, lambda i, j: sympy.Symbol(f"F{i}{j}", nonnegative=True))
endings = sympy.symbols("e:2", positive=True)
weights = [sum(flows.row(i)) + endings[i] for i in STATES]
values = sympy.symbols("v:2", real=True)


class Ascending(TD):
    """It adds the next value where it should subtract it."""

    def expected_system(self, process: Any) -> Any:
        matrix, offset = td_system(process, process.current)
        return process.current.moment(process.identity) * 2 - matrix, offset


def _matrix(learner: Any, features: Any) -> Any:
    moves = [[[flows[i, j] / weights[i] for j in STATES]] for i in STATES]
    process = SymbolicProcess(moves, features, weights, gamma)
    return learner.expected_system(process)[0].applyfunc(sympy.cancel)


def _has_margins(learner: Any, margins: list[Any]) -> bool:
    """Whether A = ΦᵀMΦ, where 2vᵀMv = Σ marginᵢvᵢ² + γΣ Fᵢⱼ(vᵢ − vⱼ)²."""
    process = any_chain()
    inner = process.weights * (process.identity - process.step)
    factors = same_matrix(learner.expected_system(process)[0], process.features.T * inner * process.features)
    squares = sum(margin * value**2 for margin, value in zip(margins, values, strict=True))
    squares += gamma * sum(flows[i, j] * (values[i] - values[j]) ** 2 for i in STATES for j in STATES)
    return factors and vanishes(sympy.expand(2 * _matrix(learner, values)[0] - squares))


def _dominance(learner: Any) -> bool:
    return _has_margins(learner, [2 * weights[i] - gamma * (sum(flows.row(i)) + sum(flows.col(i))) for i in STATES])


def _ratios_at_most(learner: Any, ratio: Any) -> bool:
    """The behaviour's inflow to a state is at most dᵢ, so the target's lacks `spare` ≥ 0 of ρdᵢ."""
    spare = [ratio * weights[i] - sum(flows.col(i)) for i in STATES]
    margins = [(2 - gamma * (1 + ratio)) * weights[i] + gamma * (endings[i] + spare[i]) for i in STATES]
    # Where margins are 0, the form vanishes only if v is constant on connected states, whose margins sum to this.
    total = 2 * (1 - gamma) * sum(weights) + 2 * gamma * sum(endings)
    return _has_margins(learner, margins) and vanishes(sympy.expand(sum(margins) - total))


def _undiscounted(learner: Any) -> bool:
    """Where the sum of squares is 0, so is every term of Mv and of Mᵀv. So A is 0 there, and definite elsewhere."""
    restarts = [weights[i] - sum(flows.col(i)) for i in STATES]
    table, v = _matrix(learner, sympy.eye(2)).subs(gamma, 1), Matrix(values)
    forward = Matrix([endings[i] * v[i] + sum(flows[i, j] * (v[i] - v[j]) for j in STATES) for i in STATES])
    backward = Matrix([restarts[j] * v[j] + sum(flows[i, j] * (v[j] - v[i]) for i in STATES) for j in STATES])
    process = any_chain()
    # wᵀb = vᵀDr, which is 0 if there are no rewards, or if v = 0 because every state leads to an ending.
    no_drift = same_matrix(learner.expected_system(process)[1], process.current.weighted * process.reward(None))
    return _ratios_at_most(learner, 1) and no_drift and vanishes([*(table * v - forward), *(table.T * v - backward)])


def _weighted_step(learner: Any) -> Any:
    """DγPv, read from the system of a table."""
    return (sympy.diag(*weights) - _matrix(learner, sympy.eye(2))) * Matrix(values)


def _contracts_in_sup_norm(learner: Any) -> bool:
    """dᵢ(γ·top − (γPv)ᵢ) is a sum of terms that are not negative when top = ‖v‖∞. The same holds for −v."""
    top, step = sympy.Symbol("top"), _weighted_step(learner)
    slack = [endings[i] * top + sum(flows[i, j] * (top - values[j]) for j in STATES) for i in STATES]
    return vanishes([gamma * weights[i] * top - step[i] - gamma * slack[i] for i in STATES])


def _obeys_jensen(learner: Any) -> bool:
    """At m = (γPv)ᵢ this says that dᵢm² is γ²Σⱼ Fᵢⱼvⱼ² less a sum of squares."""
    m, step = sympy.Symbol("m"), _weighted_step(learner)
    return vanishes(
        [
            sum(flows[i, j] * ((gamma * values[j]) ** 2 - (gamma * values[j] - m) ** 2) for j in STATES)
            - (2 * m * step[i] - (weights[i] - endings[i]) * m**2)
            for i in STATES
        ]
    )


def _aggregation(learner: Any) -> bool:
    """Each state has the first feature, the second, or none. Rows for further features are alike."""
    for rows in product([(1, 0), (0, 1), (0, 0)], repeat=len(STATES)):
        matrix, own = _matrix(learner, rows), sum(d * row[0] for d, row in zip(weights, rows, strict=True))
        surplus = sympy.expand(sum(matrix.row(0)) - (1 - gamma) * own)
        if not (sympy.expand(matrix[0, 1]).is_nonpositive and surplus.is_nonnegative):
            return False
    return True


def _proof(name: str, statement: str, argument: Any, *leans_on: str) -> Proof[Any]:
    return Proof(name, statement, Scope.ALL_SIZES, argument, TD(), Ascending(), (TERM_BY_TERM, *leans_on))


BALANCE = "in the long run, with no time limit, a state's weight is its inflow plus its restarts"

PROOFS = (
    _proof(
        "bellman-sup-norm",
        "γ‖v‖∞ − |(γPv)ᵢ| is a sum of terms that are not negative.",
        _contracts_in_sup_norm,
    ),
    _proof(
        "bellman-jensen",
        "‖γPv‖² in the D norm is at most γ²Σ inflowⱼ·vⱼ², and on-policy no inflow exceeds its state's weight.",
        _obeys_jensen,
        BALANCE,
        "an orthogonal projection lengthens nothing",
    ),
    _proof(
        "td-undiscounted",
        "On-policy with γ = 1, 2wᵀAw is a sum of squares, of the changes in value along transitions and of the "
        "values where episodes start and end. Where it is 0, Aw = Aᵀw = 0, and wᵀb = 0 if episodes end or all "
        "rewards are 0. So the null space is semisimple and has no drift, and A is stable outside it.",
        _undiscounted,
        BALANCE,
        DISSIPATIVE,
    ),
    _proof(
        "td-on-policy",
        "On-policy with γ < 1, wᵀAw ≥ (1 − γ)‖Φw‖² in the D norm, so TD(0) is stable for any features.",
        lambda learner: _ratios_at_most(learner, 1),
        BALANCE,
        DEFINITE,
    ),
    _proof(
        "td-small-ratios",
        "Under the behaviour's own weights, if no ratio exceeds ρ, γ < 1 and γ(1 + ρ) ≤ 2, "
        "then wᵀAw > 0 unless every visited value is 0.",
        lambda learner: _ratios_at_most(learner, sympy.Symbol("rho", positive=True)),
        BALANCE,
        DEFINITE,
    ),
    _proof(
        "td-dominance",
        "If each row of D(I − γP), with its column, has a positive sum, TD(0) is stable for any features.",
        _dominance,
        DEFINITE,
    ),
    _proof(
        "td-aggregation",
        "With aggregated features and γ < 1, each row of A with any weight is strictly dominated by a "
        "positive diagonal and the others are zero, so TD(0) is stable under any weights.",
        _aggregation,
        "Gershgorin's circle theorem",
    ),
)

"""The definitions that expected systems and verdicts are made of, in their plainest form."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

from flint import fmpq, fmpq_mat, fmpq_poly

from grl_spec.certificate import Rule
from grl_spec.model import Model, Row, require_coverage
from grl_spec.precision import working_precision
from grl_spec.reference_weights import RATIONALS, Arithmetic, choices, episode_steps, mixture, update_weights
from grl_spec.verdict import Kind, Verdict

Table = Callable[[fmpq, fmpq], fmpq]  # the weight of an action, from its target and behaviour probabilities


def of_target(target: fmpq, behavior: fmpq) -> fmpq:
    """π."""
    return target


def corrected(target: fmpq, behavior: fmpq) -> fmpq:
    """μρ."""
    return target if behavior else fmpq()


def weighed_choices(model: Model, table: Table) -> list[Row]:
    """For each state, the weight of each pair."""
    weights = [
        {a: weight for a in pi.keys() | mu.keys() if (weight := table(pi.get(a, fmpq()), mu.get(a, fmpq())))}
        for pi, mu in zip(model.target, model.behavior, strict=True)
    ]
    return choices(model, weights)


def chain_rows(model: Model, table: Table) -> list[Row]:
    """Without the discount, over states or, with action features, over pairs."""
    chosen = weighed_choices(model, table)
    if model.of_actions:
        return [mixture(row, chosen) for row in model.moves]
    return [mixture(row, model.moves) for row in chosen]


def closure(rows: Iterable[int], chain: Sequence[Row]) -> set[int]:
    reached, frontier = set(rows), list(rows)
    while frontier:
        new = chain[frontier.pop()].keys() - reached
        reached |= new
        frontier += new
    return reached


class Process:
    """Dense matrices over the rows of the features. A signal is a list of columns, one for each step.

    With `dual`, the weights are w = Φᵀa, and a has one entry for each visited row.
    """

    def __init__(self, model: Model, arithmetic: Arithmetic = RATIONALS, *, dual: bool = False) -> None:
        self.model, self.arithmetic, self.discount = model, arithmetic, model.discount
        self.size, self.update_weights = len(model.features), update_weights(model, arithmetic)
        self.features = self.directions = arithmetic.matrix(model.features, model.n_features)
        self.identity = arithmetic.identity(self.size)
        self.null_term: Any = None
        self._is_cut = model.time_limit is not None and model.state_weights is None
        if dual:
            self.directions = arithmetic.matrix(
                [{row: 1} for row in sorted(self.update_weights)], self.size
            ).transpose()
            self.features = self.features * (self.features.transpose() * self.directions)

    @cached_property
    def eye(self) -> Any:
        return self.arithmetic.identity(self.model.n_features)

    def column(self, entries: dict[int, Any]) -> Any:
        return self.arithmetic.matrix([entries], self.size).transpose()

    def blocks(self, rows: Sequence[Sequence[Any]]) -> Any:
        tables = [zip(*(block.tolist() for block in row), strict=True) for row in rows]
        listed = [[entry for part in parts for entry in part] for table in tables for parts in table]
        return self.arithmetic.matrix([dict(enumerate(row)) for row in listed], len(listed[0]))

    def chain(self, table: Table, discount: fmpq | None = None, within: set[int] | None = None) -> Any:
        rows = [row if within is None or i in within else {} for i, row in enumerate(chain_rows(self.model, table))]
        return self.arithmetic.matrix(rows, self.size) * (self.discount if discount is None else discount)

    def mass(self, table: Table) -> Any:
        sums = [{state: sum(row.values())} for state, row in enumerate(weighed_choices(self.model, table))]
        return self.arithmetic.matrix(sums, self.size)

    def reward(self, table: Table) -> Any:
        paid = self.model.rewards
        if not self.model.of_actions:
            paid = [
                sum((p * paid[pair] for pair, p in row.items()), fmpq()) for row in weighed_choices(self.model, table)
            ]
        return self.column(dict(enumerate(paid)))

    @cached_property
    def visits(self) -> list[Any]:
        if not self._is_cut:
            return [self.column(self.update_weights)]
        steps = episode_steps(self.model, self.arithmetic)
        length = sum(p for step in steps for p in step.values())
        shared = choices(self.model, self.model.behavior)
        return [self.column(mixture(step, shared) if self.model.of_actions else step) / length for step in steps]

    def follow_on(self, decay: fmpq) -> list[Any]:
        """fₜ = dₜ + decay·Pᵀfₜ₋₁."""
        backward, signal = self._backward(decay, corrected), list(self.visits)
        if not self._is_cut:
            return [(self.identity - backward).solve(signal[0])]
        for step in range(1, len(signal)):
            signal[step] = signal[step] + backward * signal[step - 1]
        return signal

    def emphasis_spreads(self, rule: Rule) -> bool:
        """Whether this learner, starting from given weights, also updates rows that have none."""
        if (
            rule.name != "etd"
            or self.model.state_weights is None
            or not (fmpq(rule.parameters["lam"]) or fmpq(rule.parameters.get("beta", 1)))
        ):
            return False
        return closure(self.update_weights.keys(), chain_rows(self.model, of_target)) != self.update_weights.keys()

    def weighted(self, weights: Any, matrix: Any) -> Any:
        """matrixᵀ·diag(weights)."""
        rows = [
            {j: w * x for j, x in enumerate(row)} for w, row in zip(weights.entries(), matrix.tolist(), strict=True)
        ]
        return self.arithmetic.matrix(rows, matrix.ncols()).transpose()

    def gram(self) -> Any:
        return self.trace(fmpq(), corrected) * self.features

    def gram_completion(self) -> Any:
        """A matrix that makes the Gram matrix invertible, and vanishes on its range."""
        if self.null_term is not None:
            return self.null_term
        null = fmpq_mat(self.gram().numer_denom()[0].nullspace()[0])
        return null * null.transpose()

    def trace(self, decay: fmpq, carry: Table, emphasis: list[Any] | None = None, depth: int | None = None) -> Any:
        """Σⱼ Φᵀ·diag(the emphasis of the visits that have j more steps)·(decay·P[carry])ʲ."""
        signal = emphasis or self.visits
        so_far = list(accumulate(signal))
        whole = so_far[-1]
        if not decay or depth == 1:
            return self.weighted(whole, self.directions)
        backward = self._backward(decay, carry)
        if not self._is_cut and depth is None:
            return (self.identity - backward).solve(self.weighted(whole, self.directions).transpose()).transpose()
        terms = min(depth or len(signal), len(signal)) if self._is_cut else depth or 0
        total = self.directions * 0
        for ahead in reversed(range(terms)):
            in_time = so_far[-1 - ahead] if self._is_cut else whole
            total = backward * total + self.weighted(in_time, self.directions).transpose()
        return total.transpose()

    def successor_moments(self) -> tuple[Any, Any]:
        """E[ρx′x′ᵀ] and E[ρRx′], where x′ holds the discount."""
        model, chosen = self.model, choices(self.model, self.model.target)
        pairs = self.update_weights if model.of_actions else mixture(self.update_weights, chosen)
        later = self.arithmetic.matrix(chosen, self.size) * self.features if model.of_actions else self.features
        paid: list[Row] = [{} for _ in model.outcomes]
        for row, outcomes in zip(paid, model.outcomes, strict=True):
            for state, probability, reward in outcomes:
                row |= {} if state is None else {state: row.get(state, 0) + probability * reward}
        arrivals, rewards = (
            self.arithmetic.matrix([mixture(pairs, rows)], model.n_states) for rows in (model.moves, paid)
        )
        return self.weighted(arrivals, later) * later * self.discount**2, (rewards * later).transpose() * self.discount

    def _backward(self, decay: fmpq, carry: Table) -> Any:
        """(decay·P[carry])ᵀ on the rows that a trace can reach."""
        reached = closure(self.update_weights.keys(), chain_rows(self.model, carry))
        if not self.model.of_actions:
            require_coverage(self.model, reached)
        return self.chain(carry, decay, reached).transpose()


def td_system(model: Model) -> tuple[fmpq_mat, fmpq_mat]:
    """A = ΦᵀD(I − γP)Φ and b = ΦᵀDr."""
    process = Process(model)
    weighted, features = process.trace(fmpq(), corrected), process.features
    return weighted * (features - process.chain(of_target) * features), weighted * process.reward(of_target)


def verdict_of(matrix: fmpq_mat, offset: fmpq_mat, kind: Kind = "flow") -> Verdict:
    """Whether u ← u + α(b − Au) converges from every start, or for "solve" whether Au = b has a solution."""
    rank, size = matrix.rank(), matrix.nrows()
    if fmpq_mat([*matrix.transpose().tolist(), offset.entries()]).rank() > rank:
        return "diverges"
    if kind == "solve":
        return "converges"
    if kind == "map":  # |1 − e| < 1 just when e/(2 − e) is right of the axis
        gap = RATIONALS.identity(size) * 2 - matrix
        return verdict_of(gap.solve(matrix), offset * 0) if gap.det() else "diverges"
    coefficients = matrix.charpoly().coeffs()
    zeros = next(power for power, coefficient in enumerate(coefficients) if coefficient)
    stable = rank + zeros == size and _roots_are_right_of_axis(fmpq_poly(coefficients[zeros:]))
    return "converges" if stable else "diverges"


def _roots_are_right_of_axis(polynomial: fmpq_poly) -> bool:
    if polynomial.gcd(polynomial(fmpq_poly([0, -1]))).degree() > 0:
        return False  # both λ and −λ are roots, as they are for any λ on the axis
    precision = 64
    while True:  # no root is on the axis, so small enough balls leave it
        with working_precision(precision):
            roots: Any = polynomial.complex_roots()
        parts = [root.real for root, _ in roots]
        if all(part > 0 or part < 0 for part in parts):
            return all(part > 0 for part in parts)
        precision *= 2

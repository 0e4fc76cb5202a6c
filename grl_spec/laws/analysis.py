"""Laws for an analyzer of TD(0): ours, or anyone's."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from grl_spec.analysis_protocols import Analyzer, Floats
from grl_spec.laws.analysis_subject import Case, Subject, dense
from grl_spec.laws.law import CheckResult, Law, Violation, law, pytest_cases, run_laws
from grl_spec.reference import chain_rows, of_target, td_system, verdict_of
from grl_spec.reference_weights import choices, mixture, state_weights
from grl_spec.strategies.documents import Document, relabelled, rotated
from grl_spec.strategies.problems import hard_problems, small_problems


@law
def verdict_is_exact(subject: Subject) -> Violation | None:
    """The verdict is that of exact arithmetic, or "undecided"."""

    def fault(case: Case) -> str | None:
        right = verdict_of(*td_system(case.model))
        return None if case.verdict in (right, "undecided") else f"the verdict is {case.verdict!r}, but TD {right}"

    return subject.search(small_problems() | hard_problems(), fault)


@law
def weights_are_frequencies(subject: Subject) -> Violation | None:
    """D holds the given weights, or how often the behaviour is in each state, restarts and cuts included."""

    def fault(case: Case) -> str | None:
        right = (np.abs(case["weights"] - case.weights) <= case.tolerance * case.weights).all()
        return None if right else f"the weights are {case['weights']}, but should be {case.weights}"

    return subject.search(small_problems(), fault)


@law
def system_is_the_mean_update(subject: Subject) -> Violation | None:
    """b − Aw is the mean of the sampled update ρδx."""

    def fault(case: Case) -> str | None:
        weights = case.random.uniform(-1, 1, case.model.n_features)
        updates = np.array(list(_sampled_updates(case, weights)))
        mean, claimed = updates.sum(axis=0), case["b"] - case["A"] @ weights
        largest = np.abs(case.features).max()
        size = largest * (float(max(map(abs, case.model.rewards))) + 2 * largest * np.abs(weights).sum())
        right = (np.abs(mean - claimed) <= case.tolerance * size).all()
        return None if right else f"at w = {weights} the mean update is {mean}, but b − Aw is {claimed}"

    return subject.search(small_problems(), fault)


def _sampled_updates(case: Case, weights: Floats) -> Iterator[Floats]:
    """The update of each possible transition, times its probability."""
    model, values = case.model, case.features @ weights
    state_values = values
    if model.of_actions:
        state_values = dense(choices(model, model.target), len(values)) @ values
    for pair, chance in mixture(state_weights(model), choices(model, model.behavior)).items():
        state, action = divmod(pair, model.n_actions)
        row = pair if model.of_actions else state
        ratio = 1 if model.of_actions else model.target[state].get(action, 0) / model.behavior[state][action]
        for after, probability, reward in model.outcomes[pair]:
            error = float(reward) + (0 if after is None else float(model.discount) * state_values[after]) - values[row]
            yield float(chance * probability * ratio) * error * case.features[row]


@law
def bellman_is_the_backup(subject: Subject) -> Violation | None:
    """Tv = r + γPv, with the target's rewards and transitions."""

    def fault(case: Case) -> str | None:
        model, values = case.model, case.values()
        rewards = np.array([float(reward) for reward in model.rewards])
        paid = rewards if model.of_actions else dense(choices(model, model.target), len(rewards)) @ rewards
        wanted = paid + float(model.discount) * dense(chain_rows(model, of_target), len(values)) @ values
        found = case.bellman(values)
        right = (np.abs(found - wanted) <= case.tolerance * (np.abs(rewards).max() + 1)).all()
        return None if right else f"for v = {values}, Tv is {found}, but should be {wanted}"

    return subject.search(small_problems(), fault)


@law
def bellman_contracts_in_sup_norm(subject: Subject) -> Violation | None:
    """‖Tu − Tv‖∞ ≤ γ‖u − v‖∞."""

    def fault(case: Case) -> str | None:
        u = case.values()
        for v in (case.values(), u + 1):  # a constant difference is the one that T shrinks least
            gap = np.abs(case.bellman(u) - case.bellman(v)).max()
            bound = float(case.model.discount) * np.abs(u - v).max()
            if not gap <= bound + case.tolerance:
                return f"for u = {u} and v = {v}, ‖Tu − Tv‖∞ is {gap}, which is over {bound}"
        return None

    return subject.search(small_problems(), fault)


@law
def projection_is_orthogonal(subject: Subject) -> Violation | None:
    """Πv is a combination of the features, and v − Πv is D-orthogonal to them all."""

    def fault(case: Case) -> str | None:
        values, roots = case.values(), np.sqrt(case.weights)
        projected, basis = case.project(values), roots[:, None] * case.features
        outside = roots * projected - basis @ np.linalg.lstsq(basis, roots * projected, rcond=case.tolerance)[0]
        if not np.linalg.norm(outside) <= case.projection_tolerance:
            return f"Πv = {projected} is no combination of the features"
        overlap = np.abs(basis.T @ (roots * (values - projected))).max()
        right = overlap <= case.projection_tolerance * np.linalg.norm(basis)
        return None if right else f"for v = {values}, ΦᵀD(v − Πv) has an entry of size {overlap}"

    return subject.search(small_problems(), fault)


@law
def contracts_on_policy(subject: Subject) -> Violation | None:
    """On-policy and with no time limit, ‖ΠTu − ΠTv‖ ≤ γ‖u − v‖ in the D-weighted norm."""

    def fault(case: Case) -> str | None:
        u, v, discount = case.values(), case.values(), float(case.model.discount)
        gap = case.norm(case.project(case.bellman(u) - case.bellman(v)))
        if not gap <= discount * case.norm(u - v) + case.projection_tolerance:
            return f"for u = {u} and v = {v}, ΠT takes a distance of {case.norm(u - v)} to {gap}"
        modulus = case["contraction"].modulus
        right = modulus <= discount + case.projection_tolerance
        return None if right else f"the modulus is {modulus}, over the discount"

    return subject.search(small_problems(on_policy=True), fault)


@law
def contraction_implies_stability(subject: Subject) -> Violation | None:
    """If ΠT contracts in the D-weighted norm, TD converges."""

    def fault(case: Case) -> str | None:
        modulus = case["contraction"].modulus
        wrong = modulus < 1 - case.projection_tolerance and case.verdict == "diverges"
        return f"the modulus is {modulus}, and yet the verdict is 'diverges'" if wrong else None

    return subject.search(small_problems() | hard_problems(family="basis_trap"), fault)


def _survives(subject: Subject, change: Callable[[Document, np.random.Generator], Document]) -> Violation | None:
    def fault(case: Case) -> str | None:
        changed = change(case.document, case.random)
        verdicts = case.verdict, Case(subject.analyze, changed, 0).verdict
        wrong = set(verdicts) == {"converges", "diverges"}
        return f"the verdict {verdicts[0]!r} becomes {verdicts[1]!r} on {changed}" if wrong else None

    return subject.search(small_problems() | hard_problems(), fault)


@law
def verdict_survives_relabelling(subject: Subject) -> Violation | None:
    """Numbering the states in another order does not change the verdict."""
    return _survives(subject, relabelled)


@law
def verdict_survives_rotation(subject: Subject) -> Violation | None:
    """An orthogonal change of the features does not change the verdict."""
    return _survives(subject, rotated)


ANALYZER_LAWS: tuple[Law[Subject], ...] = (
    verdict_is_exact,
    weights_are_frequencies,
    system_is_the_mean_update,
    bellman_is_the_backup,
    bellman_contracts_in_sup_norm,
    projection_is_orthogonal,
    contracts_on_policy,
    contraction_implies_stability,
    verdict_survives_relabelling,
    verdict_survives_rotation,
)


def check_analyzer(analyze: Analyzer, *, seed: int = 0, max_examples: int = 100) -> CheckResult:
    """Searches for problems on which an analyzer of TD(0) breaks a law."""
    return run_laws(ANALYZER_LAWS, Subject(analyze, seed, max_examples))


def analyzer_cases(analyze: Analyzer, *, seed: int = 0, max_examples: int = 100) -> list[Any]:
    """The same laws, for `@pytest.mark.parametrize("case", ...)`."""
    return pytest_cases(ANALYZER_LAWS, Subject(analyze, seed, max_examples))

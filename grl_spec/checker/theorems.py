"""The hypotheses of the theorems that settle a learner without its matrix."""

from typing import Any

from flint import fmpq

from grl_spec.certificate import Rule
from grl_spec.model import Model, require, require_coverage
from grl_spec.reference import chain_rows
from grl_spec.reference_weights import BALLS, long_run_classes, mixture, update_weights
from grl_spec.verdict import Theorem


def small_ratios(model: Model) -> None:
    """The behaviour's own weights, no time limit, and γ(1 + π/μ) ≤ 2."""
    require(model.state_weights is None and model.time_limit is None, "the weights are not the behavior's own")
    visited = {state for members in long_run_classes(model)[0] for state in members}
    for state in visited - {model.n_states}:
        for action, wanted in model.target[state].items():
            taken = model.behavior[state].get(action, 0)
            require(taken and model.discount * (taken + wanted) <= 2 * taken, "an importance ratio is too large")
    episodes_end = model.n_states in visited
    require(model.discount < 1 or episodes_end or not any(model.rewards), "the returns may be infinite")


def aggregation(model: Model) -> None:
    """γ < 1, and each row of the features is zero but for at most one 1. It holds under any weights."""
    require(model.discount < 1, "the discount is 1")
    require(all(list(row.values()) in ([], [1]) for row in model.features), "the features are no aggregation")


def dominance(model: Model) -> None:
    """In M = D(I − γP), each visited row and its column have a positive sum, and other columns are zero."""
    weights: dict[int, Any] = update_weights(model, BALLS)
    chain = chain_rows(model, lambda target, _: model.discount * target)
    inflow = mixture(weights, chain)
    require(inflow.keys() <= weights.keys(), "the target leaves the visited states")
    for row, weight in weights.items():
        require(weight * (2 - sum(chain[row].values())) > inflow.get(row, 0), "a state has too little weight")


def on_policy(model: Model, rule: Rule) -> None:
    """The key matrix is then D(I − Q) for some Q ≥ 0 whose rows sum to less than 1, with dᵀQ ≤ dᵀ."""
    require(rule.name in ("td", "lstd", "nstep", "monte-carlo", "monte-carlo-weighted"), "it is not about this learner")
    require(model.state_weights is None and model.time_limit is None, "the weights are not the behavior's own")
    require(model.discount < 1, "the discount is 1")
    visited = {state for members in long_run_classes(model)[0] for state in members} - {model.n_states}
    require(all(model.target[state] == model.behavior[state] for state in visited), "the policies differ")


def emphatic(model: Model, rule: Rule) -> None:
    """The emphasis makes the key matrix's columns sum to the weights, whatever those are."""
    require(
        rule.name == "etd" and fmpq(rule.parameters.get("beta", str(model.discount))) == model.discount, "β is not γ"
    )
    require(model.time_limit is None or model.state_weights, "episodes are cut")
    require(model.discount < 1, "the discount is 1")
    require_coverage(model, range(model.n_states))


def least_squares(model: Model, rule: Rule) -> None:
    """A is a mean of eeᵀ and b a mean of multiples of e, so A ⪰ 0 and b is in its range."""
    require(rule.name in ("residual", "residual-single"), "it is not about this learner")
    if not model.of_actions:
        require_coverage(model, range(model.n_states))


OF_TD = {"small-ratios": small_ratios, "aggregation": aggregation, "dominance": dominance}
OF_OTHERS = {"on-policy": on_policy, "emphatic": emphatic, "least-squares": least_squares}


def check_theorem(theorem: Theorem, model: Model, rule: Rule) -> None:
    """A ridge only moves the eigenvalues right, so each theorem allows one."""
    if theorem in OF_OTHERS:
        OF_OTHERS[theorem](model, rule)
    else:
        require(rule.name in ("td", "lstd") and not fmpq(rule.parameters["lam"]), "the theorem is about TD(0)")
        OF_TD[theorem](model)

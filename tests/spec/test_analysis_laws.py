"""Our analyzer keeps every law, and each law rejects a twin that is broken in its own way."""

from types import SimpleNamespace

import numpy as np
import pytest

import grl_impl as grl
import grl_spec
from grl_spec.laws import analysis
from grl_spec.laws.law import run_laws


def ours(document):
    return grl.analyze(grl.Problem(**document))


class Twin:
    """Our report, with some of its parts replaced."""

    def __init__(self, report, **parts):
        self.__dict__.update(parts, report=report)

    def __getattr__(self, name):
        return getattr(self.report, name)


def eigenvalue_test(document):
    return "converges" if np.linalg.eigvals(ours(document).A).real.min() > 0 else "diverges"


def uniform_weights(document):
    return ours(document | {"state_weights": "uniform"})


def no_importance_ratio(document):
    return ours(document | {"target_policy": document["behavior_policy"]})


def undiscounted_bellman(document):
    return ours(document | {"discount": 1})


def unweighted_projection(document):
    return Twin(ours(document), project=uniform_weights(document).project)


def radius_for_modulus(document):
    report = ours(document)
    return Twin(report, contraction=SimpleNamespace(modulus=report.contraction.spectral_radius))


def always_starts_first(document):
    return ours(
        {key: value for key, value in document.items() if key != "state_weights"}
        | {"start": 0, "time_limit": 1, "behavior_policy": document["target_policy"]}
    )


def diagonal_test(document):
    return "converges" if ours(document).A.diagonal().min() >= 0 else "diverges"


TWINS = {
    "verdict_is_exact": eigenvalue_test,
    "weights_are_frequencies": uniform_weights,
    "system_is_the_mean_update": no_importance_ratio,
    "bellman_is_the_backup": no_importance_ratio,
    "bellman_contracts_in_sup_norm": undiscounted_bellman,
    "projection_is_orthogonal": unweighted_projection,
    "contracts_on_policy": uniform_weights,
    "contraction_implies_stability": radius_for_modulus,
    "verdict_survives_relabelling": always_starts_first,
    "verdict_survives_rotation": diagonal_test,
}


@pytest.mark.parametrize("case", analysis.analyzer_cases(ours, max_examples=60))
def test_our_analyzer(case):
    case()


@pytest.mark.slow
@pytest.mark.parametrize("law", analysis.ANALYZER_LAWS, ids=lambda law: law.name)
def test_law_rejects_its_twin(law):
    result = run_laws([law], analysis.Subject(TWINS[law.name], seed=0, max_examples=1000))
    assert [failure.law for failure in result.failures] == [law.name]
    assert grl.Problem(**result.failures[0].counterexample["problem"])


def test_a_bare_verdict_skips_the_laws_that_need_more():
    result = grl_spec.check_analyzer(lambda document: ours(document).verdict, max_examples=5)
    assert result.passed
    assert set(result.held) == {"verdict_is_exact", "verdict_survives_relabelling", "verdict_survives_rotation"}


def test_a_backup_that_forgets_the_rewards_fails():
    def unpaid(document):
        report = ours(document)
        return Twin(report, bellman=lambda values: report.bellman(values) - report.bellman(0 * values))

    assert run_laws([analysis.bellman_is_the_backup], analysis.Subject(unpaid, 0, 100)).failures


def test_a_figure_that_is_always_none_skips_its_laws():
    def withholding(document):
        return Twin(ours(document), contraction=None, project=lambda values: None)

    result = grl_spec.check_analyzer(withholding, max_examples=3)
    assert result.passed
    assert set(result.skipped) == {"projection_is_orthogonal", "contracts_on_policy", "contraction_implies_stability"}


def test_a_figure_that_is_sometimes_none_is_judged_elsewhere():
    def sometimes(document):
        return Twin(ours(document), project=lambda values: values + 1 if len(values) > 1 else None)

    assert run_laws([analysis.projection_is_orthogonal], analysis.Subject(sometimes, 0, 100)).failures


def test_an_analyzer_may_take_its_problem_apart():
    def consuming(document):
        return ours({key: document.pop(key) for key in list(document)}).verdict

    assert grl_spec.check_analyzer(consuming, max_examples=3).passed


def test_an_exception_is_a_failure_that_gives_the_problem():
    (failure,) = run_laws([analysis.verdict_is_exact], analysis.Subject(lambda keys: keys["gamma"], 0, 1)).failures
    assert "KeyError" in failure.message and grl.Problem(**failure.counterexample["problem"])


@pytest.mark.parametrize(("analyze", "count", "place"), [("ours", 1, "analyze"), (ours, 0, "max_examples")])
def test_bad_input(analyze, count, place):
    with pytest.raises(grl_spec.InputError, match=place):
        grl_spec.check_analyzer(analyze, max_examples=count)

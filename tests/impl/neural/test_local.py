import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import grl_impl as grl
from grl_spec.errors import InputError

SPIRAL = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "spiral.py"))
BAIRD = grl.load("example:baird")
ENDS = {"episodic": True, "discount": 0.9, "state_weights": "uniform"}


def test_the_spiral_turns_at_its_threshold():
    low, high = SPIRAL["threshold"](0.9)
    assert low < 3 * 0.9 / (8 - 2 * 0.9) < high < low + 1e-9


def test_the_spiral_is_unstable_only_through_its_second_derivatives():
    report = SPIRAL["spiral_report"](0.9, 0.05)
    assert (report.tangent_verdict, report.jacobian_verdict) == ("converges", "diverges")
    assert (report.verdict, report.is_fixed_point) == ("undecided", False)
    assert report.update[0] / 2 == pytest.approx(0.099583, abs=5e-7)
    assert SPIRAL["spiral_report"](0.9, 0.05, SPIRAL["CHAIN"].T).jacobian_verdict == "converges"


@pytest.mark.parametrize(("discount", "verdict"), [(0.99, "diverges"), (0.88, "converges")])
def test_a_linear_network_gets_the_linear_verdict(discount, verdict):
    problem = BAIRD.replace(discount=discount)
    report = grl.analyze_network(problem, values=np.zeros(7), jacobian=BAIRD.features.numbers.floats)
    assert report.verdict == grl.analyze(problem).verdict == verdict
    assert report.min_real_eigenvalue == pytest.approx(grl.analyze(problem).min_real_eigenvalue)
    assert "local" in str(report)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("parameters", [5, 12])
def test_rounding_in_a_null_space_gives_no_verdict(dtype, parameters):
    on_policy = BAIRD.replace(target_policy=BAIRD.behavior)
    for rng in map(np.random.default_rng, range(10)):
        jacobian = rng.standard_normal((7, 3)).astype(dtype) @ rng.standard_normal((3, parameters)).astype(dtype)
        assert grl.analyze_network(on_policy, values=np.zeros(7), jacobian=jacobian).verdict == "undecided"


def test_a_null_space_does_not_hide_a_plain_instability():
    problem = grl.Problem(transitions=[[[0, 0, 1]]] * 2 + [[[0, 0, 0]]], **ENDS | {"state_weights": [1, 1, 0]})
    assert grl.analyze_network(problem, values=[0, 0, 0], jacobian=[[1, 1], [1, 1], [2, 2]]).verdict == "diverges"


@pytest.mark.parametrize(("bend", "verdict"), [(0.9, "converges"), (1.1, "diverges"), (1, "undecided")])
def test_second_derivatives_decide_a_fixed_point_with_errors(bend, verdict):
    # The values (θ, bend·θ²/2) chase (0, 1), so near 0 the update is (bend − 1)θ/2.
    problem = grl.Problem(transitions=np.zeros((2, 1, 2)), rewards=[[0], [1]], **ENDS)
    arrays = {"values": [0, 0], "jacobian": [[1], [0]]}
    assert grl.analyze_network(problem, **arrays, hessian=[[[0]], [[bend]]]).verdict == verdict
    assert grl.analyze_network(problem, **arrays, hessian=lambda c: [[c[1] * bend]]).verdict == verdict
    assert "needs hessian" in grl.analyze_network(problem, **arrays).reason


def test_q_learning_follows_the_greedy_actions_and_has_no_jacobian_at_a_tie():
    problem = grl.load("example:baird-actions")
    features = problem.features.numbers.floats.reshape(7, 2, -1)

    def report(values):
        return grl.analyze_network(problem, values=values, jacobian=features, learner=grl.QLearning())

    assert report(np.tile([0.0, 1], (7, 1))).tangent_verdict == "diverges"
    assert report(np.tile([1.0, 0], (7, 1))).tangent_verdict == "converges"
    assert "tie" in report(np.zeros((7, 2))).reason


def test_jax_gives_the_jacobian_of_the_update():
    import jax.numpy as jnp

    problem, inputs = grl.load("example:theta-2theta"), np.array([1.0, 2.0])

    def report(point):
        return grl.analyze_network(problem, lambda p: p["out"] * jnp.tanh(p["in"] * inputs), point)

    def update(inner, outer):
        values, slopes = outer * np.tanh(inner * inputs), outer * inputs / np.cosh(inner * inputs) ** 2
        return np.array([slopes, values / outer]) @ (float(problem.discount) * values[1] - values) / 2

    # Complex steps give derivatives with no cancellation.
    slope = np.array([update(0.3 + 1e-20j, 0.7), update(0.3, 0.7 + 1e-20j)]).imag.T / 1e-20
    found = report({"in": 0.3, "out": 0.7})
    np.testing.assert_allclose(found.update, update(0.3, 0.7), rtol=1e-12)
    np.testing.assert_allclose(found.eigenvalues, np.sort_complex(np.linalg.eigvals(-slope)), rtol=1e-12)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "give either"),
        ({"values": np.zeros(3), "jacobian": np.ones((3, 2))}, "must have shape"),
        ({"values": np.zeros(7), "jacobian": np.ones((2, 7))}, "one axis for all"),
        ({"values": np.full(7, np.nan), "jacobian": np.ones((7, 2))}, "not finite"),
        ({"values": np.ones(7), "jacobian": np.ones((7, 2)), "hessian": np.eye(2)}, "hessian must be"),
        ({"values": np.ones(7), "jacobian": np.ones((7, 2)), "hessian": lambda c: c}, "must return a 2 × 2"),
        ({"learner": grl.TDC()}, "TD\\(\\) or QLearning"),
    ],
)
def test_bad_input(keys, message):
    with pytest.raises(InputError, match=message):
        grl.analyze_network(BAIRD, **keys)


def test_only_jax_functions_and_the_dqn_need_jax():
    script = """
import sys
sys.modules["jax"] = sys.modules["optax"] = None
import grl_impl as grl
problem = grl.load("example:w-2w")
print(grl.analyze_network(problem, values=[0, 0], jacobian=[[1], [2]]).verdict, grl.ValueMonitor(0.5, (0, 1)).check(1))
grl.train_dqn(problem)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["diverges", "True"]
    assert done.stderr.strip().endswith("pip install equinox jax optax")


@pytest.mark.parametrize("coarse", ["float32", "bfloat16"])
def test_the_tolerance_follows_the_coarsest_type_inside_a_network(coarse):
    import jax

    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((7, 2)).astype(coarse), rng.standard_normal((2, 5)).astype(coarse)
    network = jax.jit(lambda weights: (left @ (right @ weights.astype(coarse))).astype(weights.dtype))
    report = grl.analyze_network(BAIRD.replace(target_policy=BAIRD.behavior), network, np.zeros(5))
    assert report.verdict == "undecided" and report.tolerance == 64 * float(jax.numpy.finfo(coarse).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_network_runs_at_its_full_precision_and_jaxs_settings_stay(dtype):
    import jax

    def settings():
        return jax.config.jax_enable_x64, jax.config.jax_default_matmul_precision

    def network(weight):
        inside.add(settings())
        return weight * np.array([1, 2], dtype)

    before, inside = settings(), set()
    assert grl.analyze_network(grl.load("example:w-2w"), network, dtype(0)).verdict == "diverges"
    assert inside == {(dtype is np.float64, "highest")} and settings() == before

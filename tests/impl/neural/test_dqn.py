import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import grl_impl as grl
from grl_impl.neural.monitor import ValueRangeWarning
from grl_spec.errors import InputError

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "dqn_triad.py"))
# The second state's unavailable action would be its best.
CHAIN = grl.Problem(
    transitions=[[[0, 1], [0, 0]], [[0, 0], [0, 0]]],
    rewards=[[0, 1], [-2, 0]],
    available=[[True, True], [True, False]],
    episodic=True,
    discount=0.5,
    features="tabular",
    start=[1, 0],
    time_limit=5,
)


@pytest.mark.parametrize("double", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_table_learns_the_optimal_values(double):
    options = {"optimizer": "sgd", "step_size": 0.5, "target_period": 10, "epsilon": 1, "capacity": 50}
    run = grl.train_dqn(CHAIN, steps=300, hidden=(), double=double, **options)
    np.testing.assert_allclose(run.action_values(np.eye(2)).ravel()[:3], [-1, 1, -2], atol=1e-5)
    assert set(run.returns) == {-2, 1} and not run.blew_up


def test_the_monitor_sees_a_run_blow_up():
    monitor = grl.ValueMonitor(0.99, (0, 0), margin=10)
    with pytest.warns(ValueRangeWarning):
        run = grl.train_dqn(EXAMPLE["TRIAD"], optimizer="sgd", step_size=0.1, target_period=1, monitor=monitor)
    assert run.blew_up and monitor.first_violation < len(run.largest_values) < 10_000


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLE["SETTINGS"])
@pytest.mark.parametrize("seed", range(2))
def test_it_takes_all_three_to_leave_the_truth(name, seed):
    sizes = EXAMPLE["train"](name, seed=seed).largest_values
    assert sizes[-1] > 10 if name.startswith("all three") else sizes[-1] < 2


@pytest.mark.slow
def test_it_learns_an_environment_and_repeats_with_its_seed():
    def train():
        env = gymnasium.make("FrozenLake-v1", desc=["SF", "HG"], is_slippery=False)
        return grl.train_dqn(env, steps=1500, step_size=0.01, epsilon=0.5, discount=0.9)

    values = train().action_values(np.eye(4)[0])
    np.testing.assert_allclose(values, [0.81, 0, 0.9, 0.81], atol=0.05)
    np.testing.assert_array_equal(values, train().action_values(np.eye(4)[0]))


@pytest.mark.parametrize("keys", [{"steps": 0}, {"hidden": 3}, {"optimizer": "adma"}, {"epsilon": 2}, {"batch": 10**9}])
def test_bad_input(keys):
    with pytest.raises(InputError):
        grl.train_dqn(CHAIN, **keys)


@pytest.mark.parametrize("part", ["reward", "observation"])
def test_a_nan_from_the_environment_is_not_called_a_blow_up(part):
    env, wrappers = gymnasium.make("CartPole-v1"), gymnasium.wrappers
    spoilt = {
        "reward": wrappers.TransformReward(env, lambda reward: np.nan),
        "observation": wrappers.TransformObservation(env, lambda state: state * np.nan, None),
    }
    with pytest.raises(InputError, match=f"the environment's {part}"):
        grl.train_dqn(spoilt[part], steps=3)


def test_observations_of_no_fixed_length_are_refused():
    env = gymnasium.make("CartPole-v1")
    env.observation_space = gymnasium.spaces.Sequence(gymnasium.spaces.Discrete(2))
    with pytest.raises(InputError, match="cannot be flattened"):
        grl.train_dqn(env)

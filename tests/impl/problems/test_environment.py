from threading import Lock

import gymnasium
import numpy as np
import pytest
from flint import fmpq
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils import EzPickle
from gymnasium.wrappers import Autoreset, RecordEpisodeStatistics, TimeLimit, TransformReward

import grl_impl as grl
from grl_spec import InputError


def made(name, **arguments):
    return grl.Problem(environment={"id": name, "arguments": arguments}, discount=0.99)


def test_termination_is_kept_for_each_transition():
    assert grl.policy_iteration(made("CliffWalking-v1")).values[36] == pytest.approx(-(1 - 0.99**13) / 0.01)
    taxi = made("Taxi-v4")
    assert taxi.start.probabilities[0] @ grl.policy_iteration(taxi).values == pytest.approx(6.33, abs=0.005)
    assert taxi.time_limit == 200


def test_duplicate_successors_add_up():
    assert made("FrozenLake-v1").dynamics.transitions.row(0) == {0: fmpq(2, 3), 4: fmpq(1, 3)}
    assert made("CliffWalking-v1", is_slippery=True).dynamics.expected_rewards[36, 1] == pytest.approx(-34)


def test_a_table_that_the_environment_does_not_follow_is_refused():
    with pytest.raises(InputError, match="does not follow its own table"):
        made("Taxi-v4", fickle_passenger=True)


def test_a_live_environment_is_left_as_it_was():
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=7)
    env.reset(seed=5)
    state = env.unwrapped.np_random.bit_generator.state
    assert grl.Problem(environment=env, discount=1).time_limit == 7
    assert env.unwrapped.np_random.bit_generator.state == state


def test_ties_and_the_time_limit_are_reported():
    keys = {"features": "polynomial:1", "target_policy": "optimal", "behavior_policy": "uniform", "time_limit": 20}
    assumed = " ".join(grl.analyze(made("CliffWalking-v1").replace(**keys)).assumptions)
    assert "ties for the best action" in assumed and "cut after 20 steps" in assumed and "from state 36" in assumed


def test_an_undiscounted_optimal_policy_reaches_the_goal():
    lake = made("FrozenLake-v1", is_slippery=False).replace(discount=1)
    assert grl.evaluate_policy(lake, "optimal")[0] == 1


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("Taxi-v3", {}, "unknown Gymnasium id.*Taxi-v4"),
        ("this:Anything-v0", {}, "unknown Gymnasium id"),
        ("Blackjack-v1", {}, "no transition table"),
        ("FrozenLake-v1", {"slippery": False}, "could not be made.*slippery"),
    ],
)
def test_bad_environments(name, arguments, cause):
    with pytest.raises(InputError, match=cause):
        made(name, **arguments)


class Coin(gymnasium.Env):
    """Each step tosses a coin for the next state. `cuts(age, state)` says whether to truncate."""

    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(1)

    def __init__(self, listed=(0.5, 0.5), heads=None, cuts=lambda age, state: False):
        self.P = [[[(chance, after, 0, False) for after, chance in enumerate(listed)]] for _ in range(2)]
        self.heads, self.cuts = listed[1] if heads is None else heads, cuts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return 0, {}

    def step(self, action):
        self.age, state = self.age + 1, int(self.np_random.random() < self.heads)
        return state, self.P[0][0][state][2], False, self.cuts(self.age, state), {}


def read(env):
    return grl.Problem(environment=env, discount=0.9)


@pytest.mark.parametrize(
    ("env", "limit"),
    [
        pytest.param(Coin(), None, id="none"),
        pytest.param(TimeLimit(Coin(), 5), 5, id="unregistered"),
        pytest.param(TimeLimit(Coin(), 10**6), 10**6, id="never reached"),
        pytest.param(TimeLimit(gymnasium.make("FrozenLake-v1"), 500), 100, id="nested"),
        pytest.param(TimeLimit(Coin(cuts=lambda age, state: age >= 3), 5), 3, id="its own counter"),
        pytest.param(Autoreset(RecordEpisodeStatistics(gymnasium.make("FrozenLake-v1"))), 100, id="autoreset"),
    ],
)
def test_the_time_limit_is_the_one_in_force(env, limit):
    assert read(env).time_limit == limit


def test_cuts_that_are_no_time_limit_are_refused():
    with pytest.raises(InputError, match="truncates one episode after 1 steps, but not another"):
        read(Coin(cuts=lambda age, state: state == 1))


def test_a_wrapper_that_changes_a_reward_far_from_the_start_is_caught():
    lake = gymnasium.make("FrozenLake-v1", desc=["SFFFFFFFFFFG", "HHHHHHHHHHHH"])
    with pytest.raises(InputError, match="to state 11 with reward 10"):
        read(TransformReward(lake, lambda reward: 10 * reward))


def test_a_wrapper_is_not_judged_in_states_where_no_step_is_taken():
    class Falling(gymnasium.Wrapper):
        def step(self, action):
            state, reward, terminated, *rest = self.env.step(action)
            return state, -1 if terminated and state != 15 else reward, terminated, *rest

    assert read(Falling(FrozenLakeEnv(reward_schedule=(1, -1, 0)))).start.row(0) == {0: 1}


def test_a_wrapper_that_remembers_the_state_is_told_where_it_is_put():
    class Bumping(gymnasium.Wrapper):
        def reset(self, **options):
            self.state, info = self.env.reset(**options)
            return self.state, info

        def step(self, action):
            before, (self.state, reward, *rest) = self.state, self.env.step(action)
            return self.state, -1 if self.state == before else reward, *rest

    lake = FrozenLakeEnv()
    for state, action in np.ndindex(16, 4):
        lake.P[state][action] = [(p, to, -1 if to == state else r, end) for p, to, r, end in lake.P[state][action]]
    assert read(Bumping(lake)).dynamics.expected_rewards[0, 0] == pytest.approx(-2 / 3)


def test_an_ending_needs_no_next_state():
    env = Coin()
    env.P, env.step = [[[(1, None, 3, True)]]] * 2, lambda action: (None, 3, True, False, {})
    assert grl.evaluate_policy(read(env)).tolist() == [3, 3]


def test_wrong_probabilities_of_possible_steps_are_caught():
    with pytest.raises(InputError, match=r"does not follow its own table: .* far from those of P\[.\]\[0\]"):
        read(Coin(heads=0.8))


def test_a_declared_start_that_resets_do_not_follow_is_not_used():
    env = Coin()
    env.initial_state_distrib = [0.5, 0.5]
    assert read(env).start.row(0) == {0: 1}


def test_a_single_precision_probability_means_its_shortest_decimal():
    assert read(Coin(np.float32([0.1, 0.9]))).dynamics.transitions.row(0) == {0: fmpq(1, 10), 1: fmpq(9, 10)}


@pytest.mark.parametrize(("kind", "parts"), [(np.float32, 4096), (np.float16, 64)])
def test_narrow_probabilities_that_are_exact_stay_so(kind, parts):
    assert read(Coin(kind([1 / parts, 1 - 1 / parts]))).dynamics.transitions.row(0)[0] == fmpq(1, parts)


def test_edits_survive_in_an_environment_that_copies_by_its_arguments():
    class Rebuilt(Coin, EzPickle):
        def __init__(self):
            Coin.__init__(self)
            EzPickle.__init__(self)
            self.lock = Lock()  # which only that way of copying gets past

    env = Rebuilt()
    env.P = [[[(0.5, 0, 7, False), (0.5, 1, 7, False)]]] * 2
    assert read(TimeLimit(env, 5)).dynamics.expected_rewards.tolist() == [[7], [7]]


def test_nothing_is_drawn_during_the_check(monkeypatch):
    monkeypatch.setattr(FrozenLakeEnv, "render", lambda self: pytest.fail("it was drawn"))
    env = FrozenLakeEnv(render_mode="human")
    assert read(env).n_states == 16 and env.render_mode == "human"


def test_what_cannot_be_run_is_refused_with_the_cause():
    with pytest.raises(InputError, match="vector of environments"):
        read(gymnasium.make_vec("FrozenLake-v1", 2))
    env = Coin()
    env.lock = Lock()
    with pytest.raises(InputError, match="Coin cannot be copied"):
        read(env)

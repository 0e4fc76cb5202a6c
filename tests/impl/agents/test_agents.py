"""The agents as a user meets them: what they learn, how they resume, and what they refuse."""

import json
import pickle
import tracemalloc

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TimeLimit, TransformObservation, TransformReward

from grl_impl import RBF, RFQ, DeepKernel, Encoder, Field, RFSarsa, analyze_field
from grl_impl.agents import NAVIGATION
from grl_impl.agents.replay import draw_by_priority
from grl_impl.agents.settings import Settings
from grl_impl.agents.targets import state_values
from grl_spec.errors import InputError

SMALL = {"particles": 48, "refit_period": 40, "capacity": 100}


class Line(gymnasium.Env):
    """Places 0, 1, …; `move(place, action, rng)` gives the next place, the reward, and whether that terminates."""

    def __init__(self, move, places=3, action_space=None):
        self.move, self.places = move, places
        self.observation_space = spaces.Box(0, places - 1, (1,), float)
        self.action_space = action_space or spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(self.places))
        return np.array([self.place], float), {}

    def step(self, action):
        self.place, reward, terminated = self.move(self.place, action, self.np_random)
        return np.array([self.place], float), reward, terminated, False, {}


def bandit(reward, action_space):
    return Line(lambda place, action, rng: (place, reward(place, action, rng), True), 2, action_space)


PARTS = [
    {},
    {"double": True, "backup": "mellowmax"},
    {"pessimism": 0.5, "exploration": "optimistic"},
    {"prioritized": True, "importance": 1.0, "backup": "soft", "norm_bound": 5.0},
    {"backup": "sarsa", "action_search": "gradient"},
    {"update": "value", "double": True, "target_period": 7, "pessimism": 0.1},
    {"update": "value", "bootstrap": "table", "exploration": "boltzmann"},
    pytest.param({"ard_period": 40}, marks=pytest.mark.slow),
    {"update": "weight", "replay": 1, "prioritized": True, "norm_bound": 5.0},
]


@pytest.mark.parametrize("settings", PARTS, ids=str)
def test_training_resumes_exactly_from_an_episodes_end(settings, tmp_path):
    def make():
        return gymnasium.make("Pendulum-v1", max_episode_steps=25)

    whole = RFQ(make(), 1, **SMALL, **settings).learn(130)
    first = RFQ(make(), 1, **SMALL, **settings).learn(75)
    assert first.between_episodes
    first.save(tmp_path / "agent")
    resumed = RFQ.load(tmp_path / "agent", make()).learn(55)
    assert resumed.history == whole.history
    assert np.array_equal(resumed.transitions.points, whole.transitions.points)
    assert np.array_equal(resumed.q_values([1, 0, 0]), whole.q_values([1, 0, 0]))
    assert 0 < whole.field.rkhs_norm() <= settings.get("norm_bound", np.inf) * (1 + 1e-9)


def test_a_save_made_while_scouting_resumes_exactly(tmp_path):
    whole = RFQ("MountainCar-v0", **SMALL).learn(200)
    whole.save(tmp_path / "agent")
    resumed = RFQ.load(tmp_path / "agent", "MountainCar-v0").learn(90)
    assert np.array_equal(resumed.transitions.points, whole.learn(90).transitions.points)


@pytest.mark.parametrize("settings", [{}, {"update": "value"}, {"update": "weight"}], ids=str)
@pytest.mark.parametrize("kind", [RFQ, RFSarsa])
@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 2)])
def test_truncation_bootstraps_and_termination_does_not(kind, settings, terminated, value):
    env = TimeLimit(Line(lambda *_: (0, 1.0, terminated), 1), 1)
    agent = kind(env, discount=0.5, refit_period=10, **settings).learn(40)
    assert agent.q_values([0])[0] == pytest.approx(value, abs=0.05)
    assert abs(agent.history[-1].overestimation) < 0.05


def test_units_and_order_of_the_observations_do_not_matter():
    def change(observation):
        return observation[::-1] * np.array([1e5, 1e-4])

    other = TransformObservation(gymnasium.make(NAVIGATION), change, spaces.Box(-np.inf, np.inf, (2,), float))
    plain, changed = (RFQ(env, particles=120).learn(160) for env in (NAVIGATION, other))
    place = np.array([0.3, 0.2])
    assert changed.q_values(change(place)) == pytest.approx(plain.q_values(place), rel=1e-3)


def test_the_field_is_the_q_that_the_agent_acts_on():
    agent = RFQ("Pendulum-v1", action_search="gradient", **SMALL).learn(80)
    points = agent.transitions.points
    assert agent.baseline + agent.field.mean(points) == pytest.approx(agent.critic.at(points))
    assert agent.field.expansion.norm() == pytest.approx(agent.field.rkhs_norm())


def test_with_room_for_every_state_the_refit_is_the_exact_gaussian_process():
    env = bandit(lambda place, action, rng: place * action + rng.normal(), spaces.Discrete(3))
    agent = RFQ(env, refit_period=40, noise=0.1).learn(40)
    steps, points = agent.transitions, agent.field.points
    exact = Field(agent.field.kernel, 0.1).fit(steps.points, steps.rewards - agent.baseline)
    assert agent.field.mean(points) == pytest.approx(exact.mean(points), abs=1e-4)  # sweeps use single precision
    assert agent.field.std(points + np.array([0.3, 0])) == pytest.approx(exact.std(points + np.array([0.3, 0])))


def test_a_refit_moves_the_field_a_step_towards_its_fit():
    def value(step_size):
        rewards = iter([0.0] * 10 + [2.0] * 10)
        env = Line(lambda *_: (0, next(rewards), True), 1)
        return RFQ(env, refit_period=10, step_size=step_size).learn(20).q_values([0])[0]

    assert [value(1), value(0.25)] == pytest.approx([1, 0.25], abs=1e-5)  # the carrying noise is 1e-6


@pytest.mark.parametrize("update", ["batch", "value", "weight"])
def test_a_kernel_of_ones_own_is_used_and_must_be_passed_again_to_load(update, tmp_path):
    kernel, path = DeepKernel(RBF(1.0), Encoder.random([[0, 0], [1, 1]], 3)), tmp_path / "agent"
    agent = RFQ(NAVIGATION, kernel=kernel, update=update, action_sharing=0, **SMALL).learn(100)
    points = np.array([[0.1, 0.2, 3], [0.4, 0.3, 3]])
    assert agent.field.kernel(points) == pytest.approx(kernel(points[:, :2]))
    assert analyze_field(agent).verdict in ("converges", "diverges")
    agent.save(path)
    assert RFQ.load(path, NAVIGATION, kernel).q_values([0.2, 0.2]) == pytest.approx(agent.q_values([0.2, 0.2]))
    with pytest.raises(InputError, match="pass it as `kernel`"):
        RFQ.load(path, NAVIGATION)
    with pytest.raises(InputError, match="another kernel"):
        RFQ.load(path, NAVIGATION, RBF(1.0))


def test_gradient_ascent_and_langevin_find_an_action_between_the_candidates():
    env = bandit(lambda place, action, rng: -float((action[0] - 13) ** 2), spaces.Box(10, 14, (1,)))
    agent = RFQ(env, action_search="langevin", refit_period=20).learn(60)
    assert agent.predict([0], deterministic=True)[0] == pytest.approx(13, abs=0.3)
    drawn = agent.predict(np.zeros((15, 1)))[0]
    assert drawn.mean() == pytest.approx(13, abs=0.4) and drawn.std() > 0.05


def test_pessimism_and_mellowmax_lower_the_values():
    def value(**settings):
        env = TimeLimit(Line(lambda place, action, rng: (0, rng.normal(), False), 1, spaces.Discrete(8)), 20)
        return RFQ(env, discount=0.9, lam=0, noise=0.1, refit_period=50, **settings).learn(100).q_values([0]).mean()

    assert max(value(pessimism=3), value(backup="mellowmax", beta=0.1)) < value()


@pytest.mark.parametrize("backup", ["max", "boltzmann"])
def test_a_second_field_removes_the_bias_of_choosing_by_noise(backup):
    first, second = np.random.default_rng(0).normal(size=(2, 8, 10_000))
    assert state_values(Settings(backup=backup), first, first).mean() > 1
    assert abs(state_values(Settings(backup=backup), first, second).mean()) < 0.04  # four standard errors


def test_importance_weights_undo_the_bias_of_priorities():
    priorities = np.array([1.0, 9.0])
    rows, weights = draw_by_priority(np.random.default_rng(0), priorities, 40_000, importance=1)
    assert rows.mean() == pytest.approx(0.9, abs=0.02)
    assert np.mean(weights * rows) == pytest.approx(0.5, abs=0.02)


def test_the_literal_form_leaves_the_range_of_returns_and_the_clipped_ones_do_not():
    """Every place leads to the middle one, where the smoother's row sums to more than 1."""
    shared = {"lengthscale": 2, "kernel": "rbf", "noise": 0.01, "discount": 0.999}
    env = TimeLimit(Line(lambda *_: (1, 1.0, False)), 1)
    literal = RFQ.literal(env, step_size=1, max_count=1, **shared).learn(600)
    assert literal.field.values.max() > 1000
    assert RFQ.literal(env, clip=True, **shared).learn(20).field.values.max() <= 1000 + 1e-9
    assert RFQ(env, **shared).learn(160).q_values([1])[0] == pytest.approx(1000)


def test_sarsa_bootstraps_from_what_it_would_do_now():
    agent = RFSarsa(TimeLimit(Line(lambda place, action, rng: (0, action, False), 1, spaces.Discrete(2)), 9), epsilon=0)
    steps = agent.learn(160).transitions
    assert not steps.actions.all() and steps.next_actions.all()


@pytest.mark.slow
def test_endings_without_a_reward_do_not_stop_the_search_for_one():
    assert RFQ(gymnasium.make("FrozenLake-v1", is_slippery=False)).learn(2000).evaluate(1) == 1


def test_discrete_observations_and_offset_actions():
    env = bandit(lambda place, action, rng: float(action == 5 + place), spaces.Discrete(2, start=5))
    env = TransformObservation(env, lambda observation: int(observation[0]), spaces.Discrete(2))
    assert RFQ(env, refit_period=40).learn(40).predict([0, 1], deterministic=True)[0].tolist() == [5, 6]


def test_a_batch_of_tuples_gets_an_action_each():
    agent, hands = RFQ("Blackjack-v1").learn(80), [(12, 3, 0), (20, 3, 0), (5, 10, 1)]
    alone = [agent.predict(hand, deterministic=True)[0] for hand in hands]
    assert agent.predict(hands, deterministic=True)[0].tolist() == alone


def test_a_callback_stops_learning_and_queries_do_not_disturb_it():
    def meddle(agent):
        agent.predict([0.5, 0.5])
        return agent.num_timesteps < 50

    stopped = RFQ(NAVIGATION, **SMALL).learn(1000, meddle, progress_bar=True)
    stopped.evaluate(1)
    assert np.array_equal(stopped.learn(40).transitions.points, RFQ(NAVIGATION, **SMALL).learn(90).transitions.points)


def test_work_and_memory_are_flat_once_the_budgets_are_full():
    agent, peaks, refitted = RFQ("Pendulum-v1", **SMALL).learn(200), [], []
    refit = agent.critic.refit
    agent.critic.refit = lambda: (refitted.append(len(agent.transitions)), refit())
    for _ in range(2):
        tracemalloc.start()
        agent.learn(120)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        agent.learn(400)
    assert refitted == [100] * (1040 // 40) and len(agent.field) == 48
    assert peaks[1] < 1.2 * peaks[0]


def test_the_navigation_task_follows_gymnasiums_rules():
    env = gymnasium.make(NAVIGATION).unwrapped
    check_env(env, skip_render_check=True)
    start = env.reset(seed=0)[0]
    assert env.step(3)[0] - start == pytest.approx([0.08, 0], abs=0.04)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dobule": True}, "did you mean 'double'"),
        ({"discount": 1}, "no bound"),
        ({"noise": np.nan}, "noise"),
        ({"target_period": 5}, "needs update"),
        ({"lengthscale": [1, 2, 3]}, "each of the 2"),
        ({"particles": 10**6}, "limit"),
        ({"particles": 5}, "number of actions"),
        ({"backup": "mellow"}, "mellowmax"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        RFQ(NAVIGATION, **settings)


@pytest.mark.parametrize("space", [spaces.MultiBinary(2), spaces.Box(-np.inf, np.inf, (1,)), spaces.Text(3)])
def test_unsupported_action_spaces_are_refused(space):
    with pytest.raises(InputError, match=r"action space .* not supported"):
        RFQ(Line(None, action_space=space))


def test_a_nan_is_named_and_loses_nothing():
    rewards = iter([1.0] * 5 + [np.nan] + [1.0] * 5)
    agent = RFQ(TransformReward(gymnasium.make(NAVIGATION), lambda _: next(rewards)))
    with pytest.raises(InputError, match="at step 6, the environment's reward"):
        agent.learn(10)
    assert agent.learn(5).transitions.rewards.tolist() == [1] * 10
    with pytest.raises(InputError, match="observation"):
        agent.predict([0, np.nan])


def test_damaged_and_foreign_saves_are_refused(tmp_path):
    path = tmp_path / "agent.npz"
    RFQ(NAVIGATION, **SMALL).learn(50).save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    with pytest.raises(InputError, match="other spaces"):
        RFQ.load(path, "CartPole-v1")
    with pytest.raises(InputError, match="holds an RFQ"):
        RFSarsa.load(path, NAVIGATION)
    at = whole.index(arrays["replay.states"].tobytes())
    for content in (b"", whole[:-99], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :], pickle.dumps([1])):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            RFQ.load(path, NAVIGATION)
    later = json.dumps({**json.loads(arrays["header"].tobytes()), "version": 2}).encode()
    np.savez(path, **{**arrays, "header": np.frombuffer(later, np.uint8)})
    with pytest.raises(InputError, match="version 2"):
        RFQ.load(path, NAVIGATION)


def test_an_interrupted_save_leaves_the_earlier_one_whole(tmp_path, monkeypatch):
    def interrupted(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    agent, path = RFQ(NAVIGATION).learn(5), tmp_path / "agent"
    agent.save(path)
    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(5).save(path)
    assert RFQ.load(path, NAVIGATION).num_timesteps == 5 and list(tmp_path.iterdir()) == [path]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name", "steps", "least"), [(RFQ, "Pendulum-v1", 4000, -250), (RFSarsa, NAVIGATION, 5000, -25)]
)
def test_the_defaults_learn(kind, name, steps, least):
    """A random policy scores below −1000 on the pendulum, and about −120 in navigation."""
    assert np.median([kind(name, seed).learn(steps).evaluate(20).mean() for seed in range(3)]) > least


def test_evaluating_in_the_training_environment_records_no_false_step():
    env = TimeLimit(Line(lambda place, action, rng: (place + 1, 0, False), 50), 20)
    agent = RFQ(env, **SMALL).learn(5)
    agent.evaluate(1, env=env)
    steps = agent.learn(5).transitions
    assert (steps.next_states == steps.states + 1).all()


def test_an_evaluation_runs_to_the_time_limit_of_an_unregistered_environment(monkeypatch):
    monkeypatch.setattr("grl_impl.agents.agent.LONGEST_EVALUATION", 10)
    assert RFQ(TimeLimit(Line(lambda place, action, rng: (place, 1, False)), 25)).evaluate(1).tolist() == [25]


def test_an_environment_that_cannot_be_copied_asks_for_another():
    env = Line(lambda place, action, rng: (place, 1, True))
    env.places_to_come = (place for place in range(3))
    with pytest.raises(InputError, match=r"cannot be copied .* `env`"):
        RFQ(env).evaluate(1)


def test_spaces_that_start_elsewhere_and_a_reused_buffer():
    class Shifted(gymnasium.Env):
        observation_space, action_space = spaces.MultiDiscrete([2], start=[-1]), spaces.Discrete(2, start=-1)
        buffer = np.zeros(1, np.int64)

        def reset(self, *, seed=None, options=None):
            return self.step(-1)[0], {}

        def step(self, action):
            self.buffer[0] = action
            return self.buffer, 0, False, False, {}

    steps = RFQ(Shifted(), **SMALL).learn(30).transitions
    assert (steps.next_states[:, 1:] == steps.actions).all() and (steps.states[1:] == steps.next_states[:-1]).all()
    assert set(steps.actions.ravel()) == {0, 1}


@pytest.mark.parametrize(("method", "kept"), [("reset", 0), ("step", slice(4))], ids=["reset", "step"])
def test_an_environment_of_the_older_gym_is_told_what_to_return(method, kept):
    env = gymnasium.make("CartPole-v1").unwrapped
    newer = getattr(env, method)
    setattr(env, method, lambda *arguments, **options: newer(*arguments, **options)[kept])
    with pytest.raises(InputError, match=f"the environment's {method} must return"):
        RFQ(env).learn(10)

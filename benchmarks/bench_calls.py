"""The remaining public calls, each beside what a person would write by hand, or else a time that they would wait."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from quantecon.markov import DiscreteDP

import grl_impl as grl
import grl_spec
from benchmarks.harness import Comparison, within

DISCOUNT, STEP_SIZE = 0.95, 0.01


def planning(states: int) -> Iterator[Comparison]:
    random = np.random.default_rng(states)
    moves, rewards = random.dirichlet(np.full(states, 0.05), (states, 3)), random.random((states, 3))
    problem, theirs = (
        grl.Problem(transitions=moves, rewards=rewards, discount=DISCOUNT),
        DiscreteDP(rewards, moves, 0.95),
    )
    policy, close = random.integers(3, size=states), partial(np.allclose, rtol=0, atol=2e-8)
    yield Comparison(
        f"Value iteration, {states} dense states",
        lambda: grl.value_iteration(problem, tolerance=1e-8).values,
        {"QuantEcon": lambda: theirs.value_iteration(epsilon=2e-8, max_iter=10_000).v},
        close,
        2,
    )
    peers = {"QuantEcon": partial(theirs.evaluate_policy, policy)}
    job = f"Policy evaluation, {states} dense states"
    yield Comparison(job, partial(grl.evaluate_policy, problem, policy), peers, close, 2)


def stream(width: int, steps: int = 5000) -> Iterator[Comparison]:
    x = np.random.default_rng(width).random((steps + 1, width)) / width**0.5

    def by_hand() -> Any:
        weights = np.zeros(width)
        for now, after in pairwise(x):
            weights += STEP_SIZE * (1 + DISCOUNT * (after @ weights) - now @ weights) * now
        return weights

    def one_at_a_time() -> Any:
        online = grl.TD().online(width, STEP_SIZE)
        for now, after in pairwise(x):
            online.update(now, 1.0, DISCOUNT, after, 1.0)
        return online.weights

    def at_once() -> Any:
        online = grl.TD().online(width, STEP_SIZE)
        online.update_many(x[:-1], reward=1, discount=DISCOUNT, x_next=x[1:])
        return online.weights

    for name, ours in ("update", one_at_a_time), ("update_many", at_once):
        job = f"Online TD by `{name}`, {width} features, {steps:,} steps"
        yield Comparison(job, ours, {"a NumPy loop": by_hand}, np.allclose, 2)


def recording(path: Path, steps: int) -> Comparison:
    def by_hand() -> int:
        env, rows = gymnasium.make("FrozenLake-v1"), []
        state = env.reset(seed=0)[0]
        for action in np.random.default_rng(0).integers(4, size=steps).tolist():
            after, reward, terminated, truncated, _ = env.step(action)
            rows.append((state, action, reward, after, terminated, truncated, 0.25))
            state = env.reset()[0] if terminated or truncated else after
        pd.DataFrame(rows).to_csv(path, index=False)
        return path.read_text().count("\n")

    def ours() -> int:
        grl.record("FrozenLake-v1", path, steps=steps)
        return path.read_text().count("\n")

    return Comparison(f"Record {steps:,} steps", ours, {"a loop and pandas": by_hand}, int.__eq__, 1)


def particles(count: int) -> Iterator[Comparison]:
    random = np.random.default_rng(count)
    Z, moves = random.normal(size=(count, 3)), random.dirichlet(np.full(count, 0.1), count)

    def remembers(memory: Any) -> bool:
        for point in Z:
            memory.update(point, point[0])
        return len(memory) > 0

    question = partial(grl.analyze_field, Z, grl.RBF(0.5), noise=0.1, transitions=moves, discount=DISCOUNT)
    yield within(f"A field's verdict, {count} particles", count / 100, lambda: question().verdict != "undecided")
    for kind, make in ("value", partial(grl.ValueMemory, noise=0.1)), ("weight", grl.WeightMemory):
        job = f"{count} updates of a {kind} memory"
        yield within(job, count / 1000, lambda make=make: remembers(make(grl.RBF(0.5))))


def without_a_peer() -> Iterator[Comparison]:
    baird, agent = grl.load("example:baird"), grl.RFQ("CartPole-v1").learn(2000)
    inputs, encoder = baird.features.numbers.floats, grl.Encoder.random(np.eye(3), 4)
    make_learner = grl.TDC().online
    local = partial(grl.analyze_network, baird, values=np.zeros(7), jacobian=inputs)
    dqn = partial(grl.train_dqn, grl.load("example:w-2w"), optimizer="sgd", step_size=0.1, target_period=1)
    yield within("An agent's action", 1e-3, lambda: agent.predict(np.zeros(4), deterministic=True)[0] in (0, 1))
    yield within("A network's local verdict", 0.1, lambda: local().verdict == "diverges")
    yield within("A small DQN", 5, lambda: dqn().blew_up)
    yield within("The bias of a maximum", 0.1, lambda: grl.overestimation([0.0] * 10, noise=1).expected_max > 1)
    yield within("`check_learner`", 5, lambda: grl_spec.check_learner(make_learner, "tdc").passed)
    yield within("`check_field`", 5, lambda: grl_spec.check_field(grl.Field, grl.RBF(), dim=2).passed)
    yield within("`check_encoder`", 5, lambda: grl_spec.check_encoder(encoder, dim=3).passed)
    turn = grl.LieGenerator.rotations(2)
    yield within("`check_operators`", 5, lambda: grl_spec.check_operators(turn, dim=2, parameters=1).passed)


def comparisons() -> Iterator[Comparison]:
    for states, width, count in (30, 8, 50), (1500, 500, 500):
        yield from planning(states)
        yield from stream(width)
        yield from particles(count)
    with tempfile.TemporaryDirectory() as folder:
        yield recording(Path(folder, "log.csv"), 20_000)
    yield from without_a_peer()

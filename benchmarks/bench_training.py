"""Training encoders and operators. No other library does these jobs, so the baseline is a time that a person waits."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import grl_impl as grl
from benchmarks.harness import Comparison, within
from grl_impl.neural.learned.objectives import Covariance, ValueFit, Variance


def slow_manifold(states: np.ndarray) -> np.ndarray:
    """It is linear once x² is a feature."""
    x, y = states.T
    return np.column_stack([0.8 * x, 0.4 * y + 0.7 * x**2])


def at_size(count: int, seconds: float) -> Iterator[Comparison]:
    random = np.random.default_rng(count)
    states, pushes = random.uniform(-1, 1, (2, count, 2))
    values, pushed = np.sin(3 * states[:, 0]) * states[:, 1], states + np.sin(pushes + states[:, ::-1]) / 5
    kernel = grl.DeepKernel(grl.RBF(), grl.Encoder.random(states, features=4, hidden=(16, 16)))
    train = partial(grl.train_encoder, kernel, ValueFit() + 0.1 * (Variance() + Covariance()), states, values)

    def finds_the_rates() -> bool:
        found = grl.learn_koopman(states, slow_manifold(states), 1).eigenvalues
        return all(np.abs(found - rate).min() < 0.01 for rate in (0.8, 0.64, 0.4))

    def loss_falls() -> bool:
        losses = train().losses
        return losses[-20:].mean() < losses[:20].mean()

    jobs = {
        "train_encoder": loss_falls,
        "learn_koopman": finds_the_rates,
        "learn_generator": lambda: grl.learn_generator(states, pushes, pushed).error < 0.1,
    }
    for name, call in jobs.items():
        yield within(f"`{name}`, {count:,} points", seconds, call)


def comparisons() -> Iterator[Comparison]:
    yield from at_size(1000, 10)
    yield from at_size(50_000, 30)

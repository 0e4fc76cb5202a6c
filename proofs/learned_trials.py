"""Evidence about learned kernels and operators that is no proof: seeded runs of the floating-point code."""

from collections.abc import Callable
from typing import Any

import numpy as np

import grl_impl as grl
from grl_impl.neural.learned.encoder import Encoder
from grl_impl.neural.learned.head import Head
from grl_impl.neural.learned.kernels import DeepKernel
from grl_impl.neural.learned.novelty import Novelty
from grl_impl.neural.learned.objectives import Batch, Covariance, Objective, Variance
from grl_impl.neural.operators.koopman import fit_koopman
from grl_spec.laws.encoder import check_encoder

from .proof import Proof, trial

SEEDS = range(3)


def _points(seed: int) -> Any:
    return np.random.default_rng(seed).uniform(-1, 1, (100, 3))


def _keeps_its_bounds(share: float) -> bool:
    encoders = (Encoder.random(_points(seed), seed=seed) for seed in SEEDS)
    return all(check_encoder(each, 3, lipschitz=share * each.lipschitz).passed for each in encoders)


def _doubts_far_away(has_novelty: bool) -> bool:
    def passes(Z: Any) -> bool:
        kernel = DeepKernel(grl.RBF(), encoder := Encoder.random(Z, 1))  # one feature, so it must have blind directions
        field = grl.Field(kernel + Novelty(Z) if has_novelty else kernel, noise=0.01).fit(Z, Z[:, 0])
        return check_encoder(encoder, 3, data=Z, deviation=field.std).passed

    return all(passes(_points(seed)) for seed in SEEDS)


def _ranks_collapses_worst(objective: Objective) -> bool:
    def loss(features: Any) -> float:
        return float(objective.loss(Batch(Encoder.random(features).weights, Head.of(grl.RBF()), 0.1, features)))

    spread = (2 * _points(seed) for seed in SEEDS)
    return all(min(loss(0 * Z), loss(Z[:, [0, 0, 0]])) > loss(Z) + 0.5 for Z in spread)


def _recovers_eigenvalues(third_feature: Callable[[Any], Any]) -> bool:
    def recovers(seed: int) -> bool:
        states, (slow, fast) = _points(seed)[:, :2], np.random.default_rng(seed).uniform(0.3, 0.9, 2)
        after = states * [slow, fast] + np.outer(states[:, 0] ** 2, [0, 1])
        found = fit_koopman(lambda S: np.column_stack([S, third_feature(S[:, 0])]), states, after).eigenvalues
        return np.allclose(found, sorted([slow, fast, slow**2], reverse=True), rtol=1e-9, atol=0)

    return all(map(recovers, SEEDS))


PROOFS: list[Proof[Any]] = [
    trial(
        "encoder-laws",
        "Random encoders of 3 coordinates obey the laws of `grl_spec.check_encoder`, at their own Lipschitz bounds.",
        argument=_keeps_its_bounds,
        subject=1.0,
        broken_twin=0.05,
    ),
    trial(
        "novelty-laws",
        "With one feature of 3 coordinates, a field whose kernel includes `Novelty` obeys `no_false_confidence`.",
        argument=_doubts_far_away,
        subject=True,
        broken_twin=False,
    ),
    trial(
        "collapse-penalties",
        "`Variance() + Covariance()` is greater by 1/2 or more on constant features, and on copies of one feature, "
        "than on independent ones. `Variance()` alone is not.",
        argument=_ranks_collapses_worst,
        subject=Variance() + Covariance(),
        broken_twin=Variance(),
    ),
    trial(
        "koopman-fit",
        "For (x, y) → (λx, μy + x²) with random λ and μ, `fit_koopman` on (x, y, x²) gives λ, μ and λ² to 9 digits.",
        argument=_recovers_eigenvalues,
        subject=np.square,
        broken_twin=np.abs,
    ),
]

"""Gymnasium's observations and actions as coordinates of the field's points z = (state, action)."""

import itertools
from typing import Any

import numpy as np
from gymnasium import spaces

from grl_impl.kernels.inputs import as_numbers
from grl_impl.numerics.matrices import Array
from grl_spec.errors import InputError

MOST_COORDINATES = 1000
LARGEST = 1e100  # beyond this, squares and sums could overflow


class Observations:
    """A box is flattened, and a discrete observation becomes one-hot, since its numbers carry no order."""

    def __init__(self, space: Any) -> None:
        if not _is_flat(space):
            raise InputError(
                f"the observation space {space} is not supported; use a box or a discrete space, "
                "such as gymnasium.wrappers.FlattenObservation gives"
            )
        self.space, self.size = space, spaces.flatdim(space)
        if not 0 < self.size <= MOST_COORDINATES:
            raise InputError(f"the observation space has {self.size:,} coordinates; the limit is {MOST_COORDINATES:,}")

    def read(self, observation: Any, place: str) -> Array:
        if not isinstance(self.space, spaces.Box):
            if not self.space.contains(observation):
                raise InputError(f"{place} is {observation!r:.60}, which is not in {self.space}")
            return np.asarray(spaces.flatten(self.space, observation), float)
        numbers = as_numbers(place, observation)
        if numbers.shape != self.space.shape:
            raise InputError(f"{place} has shape {numbers.shape}, but the space has {self.space.shape}")
        if np.abs(numbers).max() > LARGEST:
            raise InputError(f"{place} is beyond ±{LARGEST:g}; scale it down")
        return numbers.flatten()

    def is_batch(self, observation: Any) -> bool:
        axes = 1 if isinstance(self.space, spaces.Tuple) else len(self.space.shape)
        return as_numbers("observation", observation).ndim == axes + 1


class Actions:
    """A discrete action is its index, and a box is mapped onto [−1, 1]. Backups compare the `candidates`."""

    def __init__(self, space: Any) -> None:
        self.space, self.continuous = space, isinstance(space, spaces.Box)
        if isinstance(space, spaces.Discrete) and space.n <= MOST_COORDINATES:
            self.candidates = np.arange(space.n, dtype=float)[:, None]
        elif self.continuous and space.is_bounded() and space.dtype.kind == "f" and space.low.size <= MOST_COORDINATES:
            self.candidates = _landmarks_of_cube(space.low.size)
        else:
            raise InputError(
                f"the action space {space} is not supported; use Discrete or a bounded Box of floats, "
                f"of size at most {MOST_COORDINATES:,}"
            )

    def for_environment(self, action: Array) -> Any:
        if not self.continuous:
            return self.space.start + int(action[0])
        low, high, share = self.space.low, self.space.high, (action.reshape(self.space.shape) + 1) / 2
        return np.asarray(np.clip(low * (1 - share) + high * share, low, high), self.space.dtype)


def pair_up(states: Array, actions: Array) -> Array:
    """Each state with each action, as points. The action changes fastest."""
    return np.hstack([np.repeat(states, len(actions), axis=0), np.tile(actions, (len(states), 1))])


def _is_flat(space: Any) -> bool:
    if isinstance(space, spaces.Tuple):
        return all(isinstance(part, spaces.Discrete) for part in space)
    return isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def _landmarks_of_cube(dimension: int) -> Array:
    """The grid {−1, 0, 1}ᵈ while it is small, and otherwise the centre and the centres of the faces."""
    if dimension <= 2:
        return np.array(list(itertools.product([-1.0, 0.0, 1.0], repeat=dimension)))
    return np.vstack([np.zeros(dimension), np.eye(dimension), -np.eye(dimension)])

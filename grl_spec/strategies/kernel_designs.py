"""Patterns of points on which kernels tend to fail. Neighbours are about 1 apart.

Each takes the most points that it may have, the dimension and a random generator.
"""

import numpy as np

from grl_spec.kernel_protocols import Array


def integer_box(shape: tuple[int, ...]) -> Array:
    return np.indices(shape, dtype=np.float64).reshape(len(shape), -1).T


def cube_shape(count: int, dim: int) -> tuple[int, ...]:
    """The sides of the most even box of at most `count` points, on as many of `dim` axes as fit."""
    rank = min(dim, count.bit_length() - 1)
    side = int(count ** (1 / rank) + 1e-9)
    longer = max(n for n in range(rank) if (side + 1) ** n * side ** (rank - n) <= count)
    return (side + 1,) * longer + (side,) * (rank - longer)


def some_axes(rank: int, dim: int, rng: np.random.Generator) -> Array:
    return np.eye(dim)[rng.permutation(dim)[:rank]]


def rotation(dim: int, rng: np.random.Generator) -> Array:
    orthogonal, _ = np.linalg.qr(rng.standard_normal((dim, dim)))
    orthogonal[0] *= np.sign(np.linalg.det(orthogonal))
    return np.asarray(orthogonal, dtype=np.float64)


def grid(count: int, dim: int, rng: np.random.Generator) -> Array:
    """Along the axes, where distances other than Euclid's go wrong."""
    shape = cube_shape(count, dim)
    return integer_box(shape) @ some_axes(len(shape), dim, rng)


def plane(count: int, dim: int, rng: np.random.Generator) -> Array:
    """A grid on two axes only, which stays fine in many dimensions."""
    rank = min(dim, 2)
    return grid(count, rank, rng) @ some_axes(rank, dim, rng)


def line(count: int, dim: int, rng: np.random.Generator) -> Array:
    """The longest reach for the number of points, along an axis or at a slant."""
    direction = some_axes(1, dim, rng) if rng.random() < 0.5 else rotation(dim, rng)[:1]
    return np.outer(np.arange(count, dtype=np.float64), direction)


def cloud(count: int, dim: int, rng: np.random.Generator) -> Array:
    """Irregular, so that it holds many distances, but with no two points much closer than the rest."""
    if 2**dim > count:
        return rng.normal(0, (2 * dim) ** -0.5, (count, dim))
    points = grid(count, dim, rng)
    points += rng.uniform(-0.35, 0.35, points.shape)
    return points @ rotation(dim, rng)


def shells(count: int, dim: int, rng: np.random.Generator) -> Array:
    """Spheres about a point, on which a profile that is valid only in fewer dimensions fails."""
    if dim == 1:
        return cloud(count, dim, rng)
    axes = np.concatenate([np.eye(dim), -np.eye(dim)])[: count - 1]
    others = rng.standard_normal((count - 1 - len(axes), dim))
    radii = rng.integers(2, 4, (len(others), 1)) if dim < 5 else 1
    others *= radii / np.linalg.norm(others, axis=1, keepdims=True)
    return np.concatenate([np.zeros((1, dim)), axes, others])

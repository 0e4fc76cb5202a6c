"""A network's values at one setting of its parameters, with their first and second derivatives."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from grl_impl.neural.arrays import as_array, precision_of
from grl_impl.numerics.matrices import Array
from grl_impl.system.extras import from_extra
from grl_spec.errors import InputError

MOST_ENTRIES = 20_000_000  # of the Jacobian of the values


@dataclass(frozen=True)
class Derivatives:
    """A row is a state, or a pair. `curvature(c)` is the Hessian of Σ cᵢvᵢ, for c in the values' `shape`."""

    shape: tuple[int, ...]
    values: Array
    gradients: Array  # [row][parameter]
    curvature: Callable[[Array], Any] | None
    precision: float

    def hessian(self, coefficients: Array) -> Array:
        assert self.curvature is not None
        matrix, size = _finite(self.curvature(coefficients.reshape(self.shape)), "hessian"), self.gradients.shape[1]
        if matrix.shape != (size, size):
            raise InputError(f"hessian must return a {size} × {size} matrix, not one of shape {matrix.shape}")
        return matrix.astype(float)


def from_arrays(values: Any, jacobian: Any, hessian: Any, precision: float = 0) -> Derivatives:
    outputs, gradients = _finite(values, "values"), _finite(jacobian, "jacobian")
    if gradients.shape[:-1] != outputs.shape or not outputs.ndim or not gradients.size:
        raise InputError(
            f"jacobian must have the shape of the values, {outputs.shape}, and then one axis for all the "
            f"parameters, but has shape {gradients.shape}"
        )
    _refuse_if_large(gradients.size)
    precision, curvature = max(precision, precision_of(outputs, gradients)), hessian
    if hessian is not None and not callable(hessian):
        stack, wanted = _finite(hessian, "hessian"), (*gradients.shape, gradients.shape[-1])
        if stack.shape != wanted:
            raise InputError(f"hessian must be a function, or an array of shape {wanted}, not {stack.shape}")
        precision, curvature = max(precision, precision_of(stack)), lambda c: np.tensordot(c, stack, outputs.ndim)
    rows = gradients.reshape(outputs.size, -1).astype(float)
    return Derivatives(outputs.shape, outputs.astype(float).ravel(), rows, curvature, precision)


def from_jax(network: Callable[[Any], Any], parameters: Any) -> Derivatives:
    """Doubles stay doubles, whatever JAX's own setting is."""
    jax, ravel_pytree = from_extra("jax", "neural"), from_extra("jax.flatten_util", "neural").ravel_pytree
    leaves = [as_array(leaf, "parameters") for leaf in jax.tree.leaves(parameters)]
    if not leaves or any(leaf.dtype.kind != "f" for leaf in leaves):
        raise InputError("parameters must be floating-point numbers or arrays, or a tree of them")

    @contextmanager
    def at_full_precision() -> Iterator[None]:
        """Accelerators round the factors of a product unless told not to. Both settings are this thread's alone."""
        # Only for doubles, since the setting also changes what a random key inside the network draws.
        with jax.enable_x64(has_doubles or jax.config.jax_enable_x64), jax.default_matmul_precision("highest"):
            yield

    has_doubles = any(leaf.dtype == np.float64 for leaf in leaves)
    with at_full_precision():
        flat, restored = ravel_pytree(parameters)

        def outputs(point: Any) -> Any:
            return jax.numpy.asarray(network(restored(point)))

        values = outputs(flat)
        _refuse_if_large(values.size * flat.size)
        jacobian = jax.jit((jax.jacfwd if flat.size < values.size else jax.jacrev)(outputs))(flat)
        precision = max([precision_of(*leaves), *_spacings(jax, jax.make_jaxpr(outputs)(flat))])
    second = jax.jit(jax.hessian(lambda point, coefficients: (coefficients * outputs(point)).sum()))

    def curvature(coefficients: Array) -> Any:
        with at_full_precision():
            return second(flat, coefficients)

    return from_arrays(values, jacobian, curvature, precision)


def _spacings(jax: Any, program: Any) -> Iterator[float]:
    """Of the floating type of each result inside a traced program, which may be coarser than what it returns."""
    for equation in program.eqns:
        for dtype in (getattr(result.aval, "dtype", bool) for result in equation.outvars):
            if jax.dtypes.issubdtype(dtype, np.inexact):
                yield float(jax.numpy.finfo(dtype).eps)
        for inner in jax.tree.leaves(list(equation.params.values())):
            if hasattr(inner, "eqns"):
                yield from _spacings(jax, inner)


def _finite(value: Any, place: str) -> Array:
    array = as_array(value, place)
    if not np.isfinite(array).all():
        raise InputError(f"{place} holds a number that is not finite")
    return array


def _refuse_if_large(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise InputError(f"the Jacobian of the values has {entries:,} entries, and the limit is {MOST_ENTRIES:,}")

"""The product LᵀKR as a dense matrix, which is how every expected system is assembled."""

from grl_impl.numerics.enclosure import Enclosure
from grl_impl.numerics.matrices import is_dense, longest_row
from grl_impl.numerics.rounding import accumulated, compounded

# Multiply-adds. Below this SciPy takes a millisecond or two, which is not worth importing Numba for.
COMPILED_WORK = 200_000


def sandwich(left: Enclosure, middle: Enclosure, right: Enclosure) -> Enclosure:
    factors = left, middle, right
    if not any(is_dense(factor.mid) for factor in factors):
        rows = middle.mid.shape[0]
        if left.mid.nnz * (middle.mid.nnz / rows) * (right.mid.nnz / rows) > COMPILED_WORK:
            return compiled_sandwich(*factors)
    return (left.T @ (middle @ right)).densified()


def compiled_sandwich(left: Enclosure, middle: Enclosure, right: Enclosure) -> Enclosure:
    """For sparse factors. No product of two of them is ever stored whole."""
    from grl_impl.numerics.sandwich_loop import sparse_sandwich

    # Each entry sums, over the non-zeros of a column of L and of a row of K, a product of three numbers.
    roundings = min(longest_row(left.mid.T) * longest_row(middle.mid), middle.mid.nnz) + 1
    accuracy = compounded(left.accuracy, middle.accuracy, right.accuracy, accumulated(roundings))
    # In the order of the loop, since L multiplies whatever KR has lost by underflow.
    magnitude = left.magnitude.T @ (middle.magnitude @ right.magnitude)
    return Enclosure(sparse_sandwich(left.mid, middle.mid, right.mid), magnitude, accuracy)

"""Rebuilds, in balls, the matrix that a numerical witness is about."""

from typing import Any

from flint import acb_mat, arb, fmpq

from grl_spec.certificate import Reduction, Rule
from grl_spec.model import Model, Row, require
from grl_spec.reference import Process, chain_rows, closure
from grl_spec.reference_systems import definition_of, expected_system, spans_of
from grl_spec.reference_weights import BALLS, mixture


def reduced_matrix(model: Model, rule: Rule, reduction: Reduction) -> acb_mat:
    """Its stability implies convergence, and its eigenvalues left of the axis are unstable modes."""
    spans, kind = spans_of(rule), definition_of(rule)[0].kind
    process = Process(model, BALLS, dual=reduction.dual)
    if process.emphasis_spreads(rule.base or rule):
        spans = tuple(span and "reached" for span in spans)
    require(kind == "flow" or not reduction.shift, "only a flow can be shifted")
    plain = spans == ("visited",) and kind != "map" and not reduction.null_vectors
    require(plain or not reduction.dual, "this system has no dual")
    if not reduction.dual:
        process.null_term = _null_term(process, spans, reduction)
    matrix, _ = expected_system(process, rule)
    if not reduction.dual:  # it follows from the spans; this guards their table
        require(all(x.contains(0) for x in (process.null_term * matrix).entries()), "an update leaves the span")
    if kind == "map":
        matrix = (process.eye * 2 - matrix).solve(matrix)
    return shifted(matrix if reduction.dual else matrix + process.null_term, reduction.shift)


def shifted(matrix: Any, shift: float) -> acb_mat:
    return acb_mat(BALLS.identity(matrix.nrows()) * arb(shift) + matrix)


def _null_term(process: Process, spans: tuple[str | None, ...], reduction: Reduction) -> Any:
    """Σ c·nnᵀ, after checking exactly that no update has a part along any n."""
    model, width = process.model, process.model.n_features
    vectors = [{column: fmpq(entry) for column, entry in vector} for vector in reduction.null_vectors]
    require(len(vectors) == len(reduction.null_weights), "a null vector has no weight")
    require(all(column < len(spans) * width for vector in vectors for column in vector), "a null vector is too long")
    for block, span in enumerate(spans):
        parts = [{j % width: entry for j, entry in vector.items() if j // width == block} for vector in vectors]
        if any(parts):
            require(span, "a regularised vector has no null space")
            visited = set(process.update_weights)
            rows = visited if span == "visited" else closure(visited, chain_rows(model, max))
            columns = _columns(model, rows)
            require(not any(any(mixture(part, columns).values()) for part in parts), "a null vector is not null")
    weighted = [{j: arb(c) * x for j, x in n.items()} for c, n in zip(reduction.null_weights, vectors, strict=True)]
    return BALLS.matrix(vectors, len(spans) * width).transpose() * BALLS.matrix(weighted, len(spans) * width)


def _columns(model: Model, rows: set[int]) -> list[Row]:
    columns: list[Row] = [{} for _ in range(model.n_features)]
    for row in rows:
        for column, entry in model.features[row].items():
            columns[column][row] = entry
    return columns

"""Reads a certificate, rebuilds its problem, and finds what its witness proves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from flint import fmpq, fmpq_mat

from grl_spec.certificate import (
    FORMAT,
    VERSION,
    Certificate,
    Characteristic,
    Control,
    Invertible,
    Lyapunov,
    Rank,
    Reduction,
    Rule,
    Structure,
    Witness,
)
from grl_spec.checker.balls import check_eigenpair, check_invertible, check_lyapunov
from grl_spec.checker.control import check_control
from grl_spec.checker.control_model import Learning, read_control_model
from grl_spec.checker.reduction import reduced_matrix, shifted
from grl_spec.checker.theorems import check_theorem
from grl_spec.errors import InputError
from grl_spec.model import Model, read_model, require
from grl_spec.precision import working_precision
from grl_spec.reference import Process, verdict_of
from grl_spec.reference_systems import definition_of, expected_system
from grl_spec.verdict import Verdict, bound_in_words

MOST_ROWS = MOST_FEATURES = 4096
MOST_EPISODE_WORK = 100_000_000  # the time limit times the number of transitions
PRECISIONS = (128, 1024)  # bits; the second is for weights that span hundreds of orders of magnitude


@dataclass(frozen=True)
class Verification:
    """`verdict` is the certificate's if it is valid, and otherwise None.

    `learner` is the one that the verdict is about. It is None for a stored system, which is not rebuilt.
    """

    valid: bool
    verdict: Verdict | None
    reason: str
    learner: dict[str, Any] | None = None

    def __bool__(self) -> bool:
        return self.valid


def verify(certificate: Mapping[str, Any] | bytes, problem: Mapping[str, Any] | None = None) -> Verification:
    """Checks a certificate, given as a document or as JSON, and that it is for `problem`, an explicit document.

    Raises InputError for what cannot be judged: no certificate, a later version, or a problem past the limits.
    """
    document = _document(certificate)
    is_control = isinstance(document.get("witness"), dict) and document["witness"].get("kind") == "control"
    read: Callable[[Any], Model] = read_control_model if is_control else read_model
    wanted = None if problem is None else read(problem)
    try:
        claim = msgspec.convert(document, Certificate)
        require(claim.digest == claim.expected_digest(), "it was changed after it was written")
        model = read(claim.problem)
        require(wanted is None or model == wanted, "it is for another problem")
        require(wanted is None or claim.learner, "it is about a stored system, which cannot be tied to a problem")
    except (msgspec.ValidationError, InputError) as flaw:
        return Verification(False, None, str(flaw))
    _refuse_if_too_large(model, claim.witness)
    for precision in PRECISIONS:
        try:
            with working_precision(precision):
                proved = _proved_by(claim, model)
        except (InputError, ZeroDivisionError) as flaw:  # FLINT raises the second if balls are too wide
            failure = f"its witness fails: {flaw}"
            continue
        if proved != claim.verdict:
            return Verification(False, None, f"its witness proves '{proved}', not '{claim.verdict}'")
        return Verification(True, proved, _claim_in_words(claim), msgspec.to_builtins(claim.learner))
    return Verification(False, None, failure)


def _proved_by(claim: Certificate, model: Model) -> Verdict:
    witness, rule = claim.witness, claim.learner
    require((rule is None) != (claim.stored is None), "it needs either a learner or a stored system")
    if isinstance(witness, Control):
        if rule is None:
            raise InputError("it needs a learner")
        return check_control(Learning(model, rule, witness.backup), witness)
    kind = "flow" if rule is None else definition_of(rule)[0].kind
    if isinstance(witness, Structure) and rule is not None:
        check_theorem(witness.theorem, model, rule)
        return "converges"
    if isinstance(witness, Structure):
        raise InputError("no theorem is about a stored system")
    require((kind == "solve") == isinstance(witness, Rank | Invertible), "it is the wrong kind for this learner")
    if isinstance(witness, Characteristic | Rank):
        matrix, offset = _stored(claim) if rule is None else expected_system(Process(model), rule)
        if isinstance(witness, Rank):
            require(matrix.rank() == witness.rank, "that is not the rank")
        else:
            stated = [fmpq(coefficient) for coefficient in witness.coefficients]
            require(matrix.charpoly().coeffs() == stated, "that is not the characteristic polynomial")
        return verdict_of(matrix, offset, kind)
    shift = witness.reduction.shift
    require(rule or witness.reduction == Reduction(shift=shift), "a stored system can only be shifted")
    reduced = reduced_matrix(model, rule, witness.reduction) if rule else shifted(_stored(claim)[0], shift)
    if isinstance(witness, Invertible):
        return check_invertible(reduced)
    verdict = check_lyapunov(reduced, witness) if isinstance(witness, Lyapunov) else check_eigenpair(reduced, witness)
    # That A + shift·I is stable bounds the growth, and says no more.
    return "undecided" if verdict == "converges" and shift else verdict


def _stored(claim: Certificate) -> tuple[fmpq_mat, fmpq_mat]:
    assert claim.stored is not None
    rows, offset = claim.stored.matrix, claim.stored.offset
    require(offset and {len(rows), *map(len, rows)} == {len(offset)}, "the stored system is not square")
    return fmpq_mat([[fmpq(entry) for entry in row] for row in rows]), fmpq_mat([[fmpq(entry)] for entry in offset])


def _document(certificate: Mapping[str, Any] | bytes) -> Any:
    if not isinstance(certificate, Mapping | bytes):
        given = type(certificate).__name__
        raise InputError(f"is not a certificate but a {given}: give report.certificate(), or the bytes of its file")
    try:
        text = certificate if isinstance(certificate, bytes) else msgspec.json.encode(certificate)
        document = msgspec.json.decode(text.decode("utf-8-sig"))
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}") from None
    require(isinstance(document, dict) and document.get("format") == FORMAT, "is not a certificate")
    require(document.get("version") == VERSION, f"has version {document.get('version')}; this checker reads {VERSION}")
    return document


def _refuse_if_too_large(model: Model, witness: Witness) -> None:
    needs_weights = not isinstance(witness, Structure) or (witness.theorem == "dominance" and not model.state_weights)
    size = f"{len(model.features)} rows of {model.n_features} features"
    fits = len(model.features) <= MOST_ROWS and model.n_features <= MOST_FEATURES
    require(fits or not needs_weights, f"has {size}; the checker's limit is {MOST_ROWS} of {MOST_FEATURES}")
    steps = 0 if model.state_weights or not needs_weights else model.time_limit or 0
    require(steps * sum(map(len, model.moves)) <= MOST_EPISODE_WORK, "has a time limit too long for the checker")


def _claim_in_words(claim: Certificate) -> str:
    subject = "the stored system, which is not rebuilt from the problem,"
    if claim.learner is not None:
        subject = f"on the certificate's problem, {_rule_in_words(claim.learner)}"
    if isinstance(claim.witness, Control) and claim.witness.backup != "max":
        subject += f" with the {claim.witness.backup} backup"
    if isinstance(claim.witness, Lyapunov) and claim.verdict == "undecided":
        bound = bound_in_words(claim.witness.reduction.shift)
        return f"{subject} is undecided, but has no eigenvalue with real part below −{bound}"
    return f"{subject} {claim.verdict}"


def _rule_in_words(rule: Rule) -> str:
    settings = [f"{key} = {value}" for key, value in rule.parameters.items()]
    return f"{rule.name} ({', '.join(settings + ([f'base {_rule_in_words(rule.base)}'] if rule.base else []))})"

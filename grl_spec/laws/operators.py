"""The laws of a family of action operators O_θ, as one call and as pytest cases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grl_spec.encoder_protocols import HasClaims, HasEnergy, OperatorFamily
from grl_spec.errors import InputError, unknown_name
from grl_spec.kernel_protocols import Array
from grl_spec.laws.calls import answer, first_where
from grl_spec.laws.kernel_probe import BATCH
from grl_spec.laws.law import CheckResult, NotApplicable, Violation, law, pytest_cases, run_laws
from grl_spec.laws.map_probe import MapProbe, lengths, spread
from grl_spec.laws.region import Bounds, Region, as_size, require_count

CLAIMS = ("identity", "inverse", "flow", "composition")
TRIALS = 16
Compose = Callable[[Array, Array], ArrayLike]


@dataclass(frozen=True, eq=False)
class OperatorSubject:
    """The arguments of `check_operators`, which describes them."""

    generator: OperatorFamily
    dim: int
    parameters: int
    claims: Iterable[str] | None = None
    compose: Compose | None = None
    limit: float = 1.0
    data: ArrayLike | None = None
    bounds: Bounds | None = None
    tolerance: float = 1e-6
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("parameters", self.parameters, 1)
        for name in ("limit", "tolerance"):
            as_size(name, getattr(self, name))
        if not callable(self.generator) or not (self.compose is None or callable(self.compose)):
            raise InputError("generator and compose must be callable")
        if unknown := self.claimed - set(CLAIMS):
            raise unknown_name("claim", min(unknown, key=str), CLAIMS)
        if (width := self.operator(np.zeros(self.parameters)).width) != self.dim:
            raise InputError(f"generator: gives states of dimension {width}, not {self.dim}")

    @cached_property
    def claimed(self) -> frozenset[str]:
        claims = self.claims
        if claims is None:
            claims = self.generator.claims if isinstance(self.generator, HasClaims) else ["identity"]
        return frozenset([*([claims] if isinstance(claims, str) else claims), *["composition"] * bool(self.compose)])

    @cached_property
    def region(self) -> Region:
        return Region.of(self.dim, self.data, self.bounds, self.seed)

    def operator(self, theta: Array) -> MapProbe:
        def move(states: Array) -> Any:
            return self.generator(theta.copy(), states)

        return MapProbe(f"generator({theta.tolist()}, states)", move, self.region.points[:BATCH])

    def trials(self) -> Iterator[Array]:
        """Pairs of parameters, of every size up to the limit."""
        draws = self.region.rng().uniform(-self.limit, self.limit, (TRIALS, 2, self.parameters))
        return iter(draws * np.minimum(1, np.geomspace(16, 1 / 16, TRIALS))[:, None, None])

    def require(self, claim: str) -> None:
        if claim not in self.claimed:
            raise NotApplicable("it is not claimed")

    def mismatch(self, steps: Sequence[Array], single: Array | None) -> Violation | None:
        """Where the operators of `steps`, in turn, are not that of `single`, or not the identity if it is None."""
        states = self.region.points[:BATCH]
        found, error = self._apply(steps, states)
        wanted, other_error = self._apply([] if single is None else [single], states)
        gaps = lengths(found - wanted)
        if row := first_where(np.isnan(gaps) | (gaps > self.tolerance * spread(states) + error + other_error)):
            other = "where it started" if single is None else "where the operator of `single` takes it"
            values = {"state": states[row], "steps": np.array(steps), "single": single, "reached": found[row]}
            return Violation(f"the operators of `steps` take a state {gaps[row]:.3g} from {other}", values)
        return None

    def _apply(self, steps: Iterable[Array], states: Array) -> tuple[Array, Array]:
        error = np.zeros(len(states))
        for operator in map(self.operator, steps):
            states, error = operator(states), operator.error(states) + operator.gain(states) * error
        return states, error


def _first(subject: OperatorSubject, violation_in: Callable[[Array, Array], Violation | None]) -> Violation | None:
    return next(filter(None, (violation_in(first, second) for first, second in subject.trials())), None)


@law
def identity(subject: OperatorSubject) -> Violation | None:
    """O₀ changes nothing."""
    subject.require("identity")
    return subject.mismatch([np.zeros(subject.parameters)], None)


@law
def inverse(subject: OperatorSubject) -> Violation | None:
    """−θ undoes θ."""
    subject.require("inverse")
    return _first(subject, lambda theta, _: subject.mismatch([theta, -theta], None))


@law
def flow(subject: OperatorSubject) -> Violation | None:
    """tθ and then (1 − t)θ is θ."""
    subject.require("flow")
    share = subject.region.rng().uniform(0.2, 0.8)
    return _first(subject, lambda theta, _: subject.mismatch([share * theta, (1 - share) * theta], theta))


@law
def composition(subject: OperatorSubject) -> Violation | None:
    """θ₁ and then θ₂ is compose(θ₂, θ₁), which by default is θ₁ + θ₂."""
    subject.require("composition")
    compose = partial(answer, subject.compose or np.add, shape=(subject.parameters,))
    return _first(subject, lambda first, second: subject.mismatch([first, second], compose(second, first)))


@law
def energy(subject: OperatorSubject) -> Violation | None:
    """The energy is never negative, and is 0 at θ = 0."""
    if not isinstance(subject.generator, HasEnergy):
        raise NotApplicable("the generator has no method energy(parameters)")
    thetas = np.concatenate([np.zeros((1, subject.parameters)), *subject.trials()])
    energies = np.array([answer(subject.generator.energy, theta) for theta in thetas])
    slack = subject.tolerance * np.abs(energies[np.isfinite(energies)]).max(initial=0)
    wrong = ~np.isfinite(energies) | (energies < -slack)
    wrong[0] |= energies[0] > slack
    if (row := first_where(wrong)) is None:
        return None
    return Violation(f"the energy is {energies[row]:.6g}", {"parameters": thetas[row]})


OPERATOR_LAWS = (identity, inverse, flow, composition, energy)


def check_operators(
    generator: OperatorFamily,
    dim: int,
    parameters: int,
    *,
    claims: Iterable[str] | None = None,
    compose: Compose | None = None,
    limit: float = OperatorSubject.limit,
    data: ArrayLike | None = None,
    bounds: Bounds | None = None,
    tolerance: float = OperatorSubject.tolerance,
    seed: int = 0,
) -> CheckResult:
    """Search for parameters and states on which a generator of operators breaks a law that is claimed for it.

    Args:
        generator: `generator(θ, states)` moves `[n, dim]` by the operator of one θ. It may have `energy(θ)`.
        dim, parameters: The sizes of a state and of θ.
        claims: Any of "identity", "inverse", "flow" and "composition"; by default `generator.claims`, or the first.
        compose: `compose(θ₂, θ₁)` gives the parameters of θ₁ and then θ₂. To give it claims "composition".
        limit: Each parameter is tried from −limit to limit.
        data, bounds: The states to try, or else a box of them; by default the cube from −1 to 1.
        tolerance: The error allowed beyond rounding, as a share of the states' spread.
        seed: The same seed gives the same result.
    """
    subject = OperatorSubject(generator, dim, parameters, claims, compose, limit, data, bounds, tolerance, seed)
    return run_laws(OPERATOR_LAWS, subject)


def operator_cases(
    generator: OperatorFamily, dim: int, parameters: int, *, label: str = "", **options: Any
) -> list[Any]:
    """`check_operators` as one pytest case a law, with the same options. `label` starts each case's id."""
    return pytest_cases(OPERATOR_LAWS, OperatorSubject(generator, dim, parameters, **options), label)

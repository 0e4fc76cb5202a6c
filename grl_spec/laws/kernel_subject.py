"""A kernel under test, with what the laws find out about it once and share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

import numpy as np

from grl_spec.errors import InputError, unknown_name
from grl_spec.kernel_protocols import Array, HasInvariances, Kernel, MakeFunction
from grl_spec.laws.kernel_geometry import Geometry, find_geometry, find_home
from grl_spec.laws.kernel_probe import BATCH, Gram, Probe
from grl_spec.laws.kernel_rounding import Rounding
from grl_spec.laws.law import NotApplicable
from grl_spec.laws.region import Bounds, as_size, box_of, require_count
from grl_spec.strategies.kernel_designs import cloud, grid, line, plane, shells

INVARIANCES = ("translation", "rotation")
# Round numbers, since those are the spacings of real grids.
SPACINGS = [float(f"{digits}e{power}") for power in range(-4, 4) for digits in (1, 1.5, 2, 2.5, 3, 5, 7)]
RELATIVE_SPACINGS = 2.0 ** np.arange(-6, 2.1, 1 / 3)
SAMPLE_WIDTHS = (2, 0.25, 8)  # in lengthscales
# Further out than this many spacings, `np.isclose` would take neighbours for equal.
MAX_OFFSET = 1e4


@dataclass(frozen=True, eq=False)
class KernelSubject:
    """The arguments of `check_kernel`, which describes them."""

    kernel: Kernel
    dim: int
    bounds: Bounds | None = None
    invariances: Iterable[str] | None = None
    reference: Kernel | None = None
    expansion: MakeFunction | None = None
    tolerance: float = 1e-7
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.kernel, type):
            raise InputError(f"kernel: {self.kernel.__name__} is a class; give an instance of it")
        for name in ("kernel", "reference", "expansion"):
            value = getattr(self, name)
            if not callable(value) and (value is not None or name == "kernel"):
                raise InputError(f"{name}: must be callable, not {type(value).__name__}")
        require_count("dim", self.dim, 1)
        require_count("seed", self.seed, 0)
        as_size("tolerance", self.tolerance)
        if unknown := self.declared - set(INVARIANCES):
            raise unknown_name("invariance", min(unknown, key=str), INVARIANCES)
        if self.home is None and self.probe.last_error is not None:
            cause = self.probe.last_error
            raise InputError(
                f"kernel: k(X, Y) fails on every array [point, {self.dim}] tried, with "
                f"{type(cause).__name__}: {cause}. It must give a matrix [len X, len Y]; also check dim and bounds"
            ) from cause

    @cached_property
    def declared(self) -> frozenset[str]:
        """The invariances to check."""
        if self.invariances is None:
            return frozenset(self.kernel.invariances if isinstance(self.kernel, HasInvariances) else ())
        return frozenset([self.invariances] if isinstance(self.invariances, str) else self.invariances)

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.kernel, *box_of(self.bounds, self.dim))

    @cached_property
    def home(self) -> Array | None:
        return find_home(self.probe)

    @cached_property
    def geometry(self) -> Geometry:
        if self.home is None:
            raise NotApplicable("the kernel is not finite at any point tried")
        return find_geometry(self.probe, self.home)

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.probe, self.geometry, self.seed)

    @cached_property
    def survey_points(self) -> list[Array]:
        """Small sets at the kernel's own scale, and at every other in case it has several."""
        rng = self.rng()
        frame, axes = self.geometry.frame, np.eye(self.dim)
        designs = (grid, cloud, line, shells) if self.dim < 3 else (grid, cloud, line, shells, plane)
        spacings = [spacing for spacing in SPACINGS if spacing >= self.geometry.finest_spacing]
        plans = [(spacing * frame, design) for spacing, design in product(RELATIVE_SPACINGS, designs)]
        plans += [(spacing * axes, design) for spacing, design in product(spacings, designs[:3])]
        return [self.scatter(design(BATCH, self.dim, rng), basis, rng) for basis, design in plans]

    @cached_property
    def survey(self) -> list[Gram]:
        return list(self.grams(self.survey_points))

    @cached_property
    def samples(self) -> list[Gram]:
        """A few well-placed sets, from a fraction of a lengthscale across to several."""
        rng = self.rng()
        grams: list[Gram] = []
        for width in SAMPLE_WIDTHS:
            pattern = cloud(BATCH, self.dim, rng)
            pattern = width / np.ptp(pattern) * pattern @ self.geometry.frame
            # A kernel that raises outside its domain may take the set only to one side, or smaller.
            tries = (
                self.place(share * pattern, side * share * np.ptp(pattern, axis=0))
                for share, side in product(16.0 ** -np.arange(5), (0, 1, -1))
            )
            grams.extend(islice(self.grams(tries), 1))
        if not grams:
            raise NotApplicable("the kernel is undefined on the points tried; give bounds")
        return grams

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that no law's result depends on which ran before it."""
        return np.random.default_rng(self.seed)

    def grams(self, sets: Iterable[Array]) -> Iterator[Gram]:
        return (gram for points in sets if (gram := self.probe.gram(points)) is not None)

    def negligible(self, gram: Gram) -> float:
        """The size below which a defect in `gram`'s correlations is not worth a look."""
        variance = float(np.median(gram.deviations)) ** 2
        return max(self.rounding.floor, self.tolerance / max(1.0, variance))

    def place(self, pattern: Array, offset: Array | float = 0.0) -> Array:
        """`pattern` with its most central point at `offset` from home, then moved into the bounds."""
        central = np.linalg.norm(pattern - pattern.mean(axis=0), axis=1).argmin()
        points = pattern - pattern[central] + self.geometry.home + offset
        margin = np.ptp(points, axis=0) / 64  # room for measuring the rounding
        points += np.maximum(self.probe.low + margin - points.min(axis=0), 0)
        points -= np.maximum(points.max(axis=0) + margin - self.probe.high, 0)
        return np.asarray(points, dtype=np.float64)

    def scatter(self, pattern: Array, basis: Array, rng: np.random.Generator) -> Array:
        """`pattern @ basis` at home, just beside it or far from it: not every kernel is stationary."""
        reach = np.ptp(pattern, axis=0).max()
        signs = rng.choice([-1, 1], self.dim)
        far = np.exp(rng.uniform(0, np.log(MAX_OFFSET))) * rng.uniform(-1, 1, self.dim)
        offsets = (0 * signs, np.ceil(reach / 2 + 1) * np.abs(signs), np.ceil(reach / 2) * signs, far.round())
        return self.place(pattern @ basis, offsets[rng.integers(len(offsets))] @ basis)

"""Bounds on ‖φ(x) − φ(y)‖/‖x − y‖, and the hunt for the pair that breaks one. Every stage is bounded by counts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from grl_spec.kernel_protocols import Array
from grl_spec.laws.calls import first_where
from grl_spec.laws.encoder_subject import EncoderSubject
from grl_spec.laws.encoder_values import require_function
from grl_spec.laws.kernel_probe import BATCH
from grl_spec.laws.law import NotApplicable, Violation, law
from grl_spec.laws.map_probe import MapProbe, batch_of, lengths
from grl_spec.laws.region import Region

REACHES = (1 / 16, 1, 2, 4, 32, 1024)  # of further starting points, in deviations of the data
ROUNDS, SURVIVORS = 24, 16
MEASUREMENTS = 4
WIDENINGS = 3.0 ** np.arange(16)
SLOPE_STEP = 2.0**-9  # in deviations: fine enough for a network's kinks, and coarse enough for single precision
GAPS = 4.0 ** np.arange(-10, 2)


@law
def lipschitz_bound(subject: EncoderSubject) -> Violation | None:
    """‖φ(x) − φ(y)‖ ≤ lipschitz·‖x − y‖, everywhere within the bounds."""
    if subject.lipschitz is None:
        raise NotApplicable("no lipschitz bound was given")
    require_function(subject)
    return Hunt(subject.probe, subject.region, sign=1).violation(subject.lipschitz)


@law
def least_stretch(subject: EncoderSubject) -> Violation | None:
    """‖φ(x) − φ(y)‖ ≥ least_stretch·‖x − y‖, so that no distant point lands on the data."""
    if subject.least_stretch is None:
        raise NotApplicable("no least_stretch was given")
    require_function(subject)
    return Hunt(subject.probe, subject.region, sign=-1).violation(subject.least_stretch)


def evolve(
    population: Array, score: Callable[[Array], Array], vary: Callable[[Array, Array], Array], rng: np.random.Generator
) -> Array:
    """The best members, best first, after rounds of variation by steps of every size. NaN is the worst score."""
    scores = score(population)
    for _ in range(ROUNDS):
        best = np.argsort(-scores, kind="stable")[:SURVIVORS]
        parents = population[np.resize(best, BATCH)]
        sizes = 2.0 ** rng.uniform(-8, 1, (BATCH,) + (1,) * (parents.ndim - 1))
        children = vary(parents, sizes * rng.standard_normal(parents.shape) / np.sqrt(parents.shape[-1]))
        population = np.concatenate([population[best], children])
        scores = np.concatenate([scores[best], score(children)])
    return population[np.argsort(-scores, kind="stable")[:SURVIVORS]]


@dataclass(frozen=True, eq=False)
class Hunt:
    """For the steepest pair if `sign` is 1, and the flattest if it is −1. Pairs are `[pair, 2, dimension]`."""

    probe: MapProbe
    region: Region
    sign: int

    def violation(self, bound: float) -> Violation | None:
        rng = self.region.rng()
        with np.errstate(all="ignore"):
            starts = self._starts(rng)
            close, apart = self._along_extreme_slopes(starts, rng), self._extreme_pairs(starts)
            best = np.concatenate([evolve(each, self._score, self._vary, rng)[:2] for each in (close, apart)])
            # Sharp detail can pass for rounding, which counts for less in a wider pair.
            outwards = best - best.mean(axis=1, keepdims=True)
            pairs = self.region.clip(np.concatenate(best + np.multiply.outer(WIDENINGS - 1, outwards)))
            values = self.probe(pairs)
            # The hunt favours places where rounding is at its worst, so one measurement there is too few.
            sure = self._sure_ratios(pairs, values, self.probe.error(np.stack([pairs] * MEASUREMENTS)).max(axis=0))
            order = np.argsort(-sure, kind="stable")
        if (found := first_where(sure[order] > self.sign * bound)) is None:
            return None
        (x, y), (first, second) = pairs[order[found]], values[order[found]]
        ratio = float(lengths(first - second) / lengths(x - y))
        side = "above" if self.sign > 0 else "below"
        message = f"a distance is stretched by {ratio:.9g}, which is {side} {bound:.9g} by more than rounding"
        return Violation(message, {"x": x, "y": y, "ratio": ratio})

    def _starts(self, rng: np.random.Generator) -> Array:
        region = self.region
        around = np.multiply.outer(REACHES, region.units * rng.standard_normal((BATCH, len(region.units))))
        return region.clip(np.concatenate([batch_of(region.points), *(region.centre + around), region.points]))

    def _along_extreme_slopes(self, starts: Array, rng: np.random.Generator) -> Array:
        """Climbs the Jacobian's extreme singular value, and then steps along its direction by every length."""
        region = self.region
        best = evolve(
            starts[: BATCH * (1 + len(REACHES))],
            lambda X: self._slopes(X)[0],
            lambda X, steps: region.clip(X + steps * (region.units + np.abs(X - region.centre) / 4)),
            rng,
        )
        steps = np.multiply.outer(GAPS * float(lengths(region.units)), self._slopes(best)[1])
        return region.clip(np.stack([best - steps, best + steps], axis=2).reshape(-1, 2, best.shape[1]))

    def _slopes(self, X: Array) -> tuple[Array, Array]:
        """The signed extreme slope at each point, and its direction."""
        steps = SLOPE_STEP * (self.region.units + np.abs(X - self.region.centre) / 16 + np.abs(X) / 256)
        steps = np.where(X + steps > self.region.high, -steps, steps)
        here = self.probe(X)
        columns = [(self.probe(X + steps * axis) - here) / (steps @ axis)[:, None] for axis in np.eye(X.shape[1])]
        jacobians = np.stack(columns, axis=-1)
        defined = np.isfinite(jacobians).all(axis=(1, 2))
        jacobians[~defined] = 0
        directions = np.linalg.svd(jacobians, full_matrices=self.sign < 0 and self.probe.width < X.shape[1]).Vh
        extreme = directions[:, 0 if self.sign > 0 else -1]
        return np.where(defined, self.sign * lengths((jacobians @ extreme[..., None])[..., 0]), np.nan), extreme

    def _extreme_pairs(self, X: Array) -> Array:
        """Each point with its most extreme partner. This finds jumps and folds, which no slope shows."""
        values = self.probe(X)
        ratios = self.sign * cdist(values, values) / cdist(X, X)
        return np.stack([X, X[np.nan_to_num(ratios, nan=-np.inf).argmax(axis=1)]], axis=1)

    def _vary(self, pairs: Array, steps: Array) -> Array:
        """Both halves of each survivor, of which one is at least as steep, and then pairs that are moved or turned."""
        children = pairs + steps * lengths(pairs[:, 1] - pairs[:, 0])[:, None, None]
        for end in (0, 1):
            halved = slice(end * SURVIVORS, (end + 1) * SURVIVORS)
            children[halved] = pairs[halved]
            children[halved, end] = pairs[halved].mean(axis=1)
        return self.region.clip(children)

    def _score(self, pairs: Array) -> Array:
        values = self.probe(pairs)
        return self._sure_ratios(pairs, values, 4 * self.probe.rough_error(pairs, values))  # room for the true error

    def _sure_ratios(self, pairs: Array, values: Array, errors: Array) -> Array:
        """The signed ratios, with all the rounding taken against them."""
        gaps = lengths(pairs[:, 0] - pairs[:, 1])
        changes = self.sign * lengths(values[:, 0] - values[:, 1]) - errors.sum(axis=1)
        return np.where(gaps > 0, changes / gaps, np.nan)

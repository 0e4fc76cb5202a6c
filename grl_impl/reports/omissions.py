"""What a report on a large problem leaves out, and why."""

from grl_impl.problems.updates import LOOSE_WEIGHTS
from grl_impl.stability.expected import ExpectedSystem
from grl_impl.stability.figures import MOST_PROJECTED_ENTRIES, can_project
from grl_impl.stability.matrix_figures import MOST_DETAILED_WEIGHTS

LEAST_USABLE_WEIGHT = 1e-180  # the proof of definiteness takes no smaller diagonal


def omissions_of(system: ExpectedSystem, has_spectrum: bool) -> list[str]:
    rows, width = system.updates.features.shape
    found = []
    if not has_spectrum:
        if system.size > MOST_DETAILED_WEIGHTS:
            cause = (
                f"the problem is too large, with {system.size:,} weights against a limit of {MOST_DETAILED_WEIGHTS:,}"
            )
        else:
            cause = system.obstacle or doubt_about_weights(system) or "the matrix is not finite in floating point"
        found.append(f"the spectrum, the fixed point and the step limits: {cause}")
    if system.has_weights and not can_project(system.updates):
        found.append(
            f"ΠT and the value errors: they need a dense basis of {rows:,} × {width:,} numbers, and the limit is "
            f"{MOST_PROJECTED_ENTRIES:,} numbers and {MOST_DETAILED_WEIGHTS:,} features"
        )
    return found


def doubt_about_weights(system: ExpectedSystem) -> str | None:
    """Says so if the computed state weights may be what kept floating point from a proof."""
    updates = system.updates
    if updates.long_run is None or system.size > MOST_DETAILED_WEIGHTS or system.obstacle:
        return None
    weights = updates.state_weights
    error = float((weights.high - weights.low).sum())
    if not error < 1:
        return "no bound on the state weights was proved, as the chain mixes slowly and is costly to eliminate"
    if error >= LOOSE_WEIGHTS:
        return f"the state weights are known only to within {error:.1g}, as the chain mixes slowly"
    if rare := int((weights.mid[updates.visited_states] < LEAST_USABLE_WEIGHT).sum()):
        return f"{rare:,} states have weights below {LEAST_USABLE_WEIGHT:g}, which is too small for floating point"
    return None

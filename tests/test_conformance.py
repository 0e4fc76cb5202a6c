"""No kernel or learner escapes the laws. Each class is listed, and each listed one is held to its definition.

The laws in `impl/test_*_conformance.py` drive the compiled forms of all that is listed. The interpreted forms, which
the proofs read, are held to the same definitions here.
"""

import ast
import inspect
import runpy
from fractions import Fraction
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import grl_impl as grl
from grl_impl.kernels.base import Kernel
from grl_impl.kernels.radial import RadialKernel
from grl_impl.kernels.separable import SeparableKernel
from grl_impl.learners.base import Learner
from grl_impl.learners.catalogue import ALGORITHMS
from grl_impl.learners.control.learners import CONTROL_LEARNERS
from grl_impl.learners.control.rules import fill_greedy, fill_softmax
from grl_impl.learners.multistep import ReturnLearner
from grl_impl.learners.rule import Transition
from grl_spec import check_kernel, kernel_definitions
from grl_spec.learner_algorithms import algorithm_named
from grl_spec.learner_rule import Step
from grl_spec.reference_systems import DEFINITIONS

TESTS, SOURCE = Path(__file__).parent, Path(grl.__file__).parent
LISTED = {*grl.KERNELS, *ALGORITHMS.values()}
# These are built around a user's own function, kernel or matrix, so there is no one rule to list.
WRAPPERS = {"Foreign", "CustomRule", "Stored", "KernelTD"}
# These lie above the catalogue in the order of imports, so they are put to the laws here.
INTERNAL = {
    "Projected": lambda kind: kind(grl.RBF(0.7), np.array([[0.0, 0], [1, 0.5], [-1, 1]])),
    "DeepKernel": lambda kind: kind(grl.RBF(1.5), grl.Encoder.random(POINTS, 3)),
    "Novelty": lambda kind: kind(POINTS),
}


def classes_below(*roots):
    """Found in the source, so that a module which nothing imports cannot hide one."""
    for path in SOURCE.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        named = "Kernel" in text or "Learner" in text or any(kind.__name__ in text for kind in LISTED)
        if named and any(isinstance(node, ast.ClassDef) and node.bases for node in ast.walk(ast.parse(text))):
            import_module(".".join(path.relative_to(SOURCE.parent).with_suffix("").parts))
    found = list(roots)
    for kind in found:
        found += kind.__subclasses__()
    return {kind for kind in found if kind.__module__.startswith("grl_impl.")}


def unlisted(classes):
    def is_only_a_base(kind):
        return kind.__subclasses__() and (inspect.isabstract(kind) or (issubclass(kind, Learner) and not named(kind)))

    def named(kind):
        return "name" in vars(kind)

    return {kind.__name__ for kind in classes if kind not in LISTED and not is_only_a_base(kind)}


def test_every_class_is_listed():
    assert unlisted(classes_below(Kernel, Learner)) - INTERNAL.keys() == WRAPPERS


@pytest.mark.slow
@pytest.mark.parametrize("name", INTERNAL)
def test_an_internal_kernel_obeys_the_laws(name):
    (kind,) = (kind for kind in classes_below(Kernel) if kind.__name__ == name)
    result = check_kernel(INTERNAL[name](kind), 2)
    assert result.passed, str(result)


def test_a_new_class_would_be_noticed():
    strays = [type("NewKernel", (grl.RBF,), {}), type("NewLearner", (grl.TD,), {}), type("New", (grl.QLearning,), {})]
    assert unlisted(strays) == {"NewKernel", "NewLearner", "New"}


@cache
def laws_of(subject):
    return runpy.run_path(str(TESTS / "impl" / f"test_{subject}_conformance.py"))


def test_the_laws_run_on_all_that_is_listed():
    covered = {type(kernel) for kernel in laws_of("kernel")["EXAMPLES"].values()}
    covered |= {type(case.values[0]) for case in laws_of("learner")["examples"]()}
    assert covered | set(map(type, CONTROL)) == LISTED
    assert grl.LEARNERS.keys() - DEFINITIONS.keys() == {"replay"}  # which is certified as its base


def episode(length):
    random = np.random.default_rng(0)

    def numbers(*shape):
        return random.integers(1, 30, shape).astype(object) * Fraction(1, 13)

    def step(x, x_next):
        reward, discount, rho, chance, second_discount, second_rho = numbers(6)
        return Transition(x, reward, discount / 3, x_next, rho, chance / 3, numbers(2), second_discount / 3, second_rho)

    rows = numbers(length + 1, 2)
    return numbers(2, 2), [step(x, x_next) for x, x_next in zip(rows, rows[1:] + 1, strict=False)]


LINEAR = [
    (learner, of_actions)
    for kind in grl.LEARNERS.values()
    for learner in kind.examples()
    for of_actions in (False, True)[: 1 + kind.takes_action_features]
]


@pytest.mark.parametrize(("learner", "of_actions"), LINEAR, ids=repr)
def test_an_interpreted_rule_is_exactly_its_definition(learner, of_actions):
    parameters = laws_of("learner")["parameters_of"](learner)
    algorithm = algorithm_named(learner.name, action_features=of_actions, **parameters)
    ((w, h), steps), traces = episode(5), None
    for t, step in enumerate(steps):
        if isinstance(learner, ReturnLearner):
            change = learner.change(learner.long_transition(steps[t:][: getattr(learner, "n", None)], of_actions), w)
        else:
            change = learner.change(step, w, h, traces, of_actions=of_actions)
        wanted = algorithm.direction((w, h)[: algorithm.vectors], [Step(*each) for each in steps], t)
        actual = change.w, w * 0 if change.h is None else change.h
        assert np.array_equal(actual[: len(wanted)], wanted)
        traces = change.traces


CONTROL = [learner for kind in CONTROL_LEARNERS.values() for learner in kind.examples()]
BACKUPS = {
    "max": lambda q, _: q.max(),
    "mellowmax": lambda q, beta: logsumexp(beta * q, b=1 / len(q)) / beta,
    "boltzmann": lambda q, beta: softmax(beta * q) @ q,
    "soft": lambda q, beta: logsumexp(beta * q) / beta,
}
ROUNDING = 200 * np.finfo(float).eps  # a few dozen operations on numbers below 10


def greedy(values, epsilon):
    return epsilon / len(values) + (1 - epsilon) * (values == values.max()) / (values == values.max()).sum()


def next_value(learner, own, other, taken, epsilon):
    """The definition. A control learner that has none here fails."""
    backup, beta = getattr(learner, "backup", "max"), float(getattr(learner, "beta", None) or 1)
    chances = greedy(own, 0) if backup == "max" else softmax(beta * own)
    return {
        "sarsa": own[taken],
        "expected-sarsa": greedy(own, epsilon) @ own,
        "q-learning": BACKUPS[backup](own, beta),
        "double-q-learning": BACKUPS[backup](own, beta) + chances @ (other - own),
    }[learner.name]


@pytest.mark.parametrize("own", [[0.5], [-1, 0.75, -2, 0.25], [1.5, -1, 1.5]])
@pytest.mark.parametrize("learner", CONTROL, ids=repr)
def test_an_interpreted_control_rule_is_its_definition(learner, own):
    own, shares, beta = np.array(own), np.empty(len(own)), float(getattr(learner, "beta", None) or 1)
    if getattr(learner, "backup", "max") == "max":
        fill_greedy(shares, own, 0.3 if learner.copies == 1 else 0)
    else:
        fill_softmax(shares, own, beta)
    other, taken = np.cos(np.arange(len(own))), len(own) // 2
    wanted = next_value(learner, own, other, taken, 0.3)
    assert learner.next_value(own, other, shares, taken, beta) == pytest.approx(wanted, rel=0, abs=ROUNDING)


@pytest.mark.slow
@pytest.mark.parametrize("learner", CONTROL, ids=repr)
def test_a_compiled_control_rule_is_its_definition(learner):
    agent, random = learner.online(3, 0.25), np.random.default_rng(0)
    for taken in [0, 1, 2, 3] * 3:
        before, x, x_next = (random.uniform(-1, 1, shape) for shape in (agent.copies.shape, 3, (4, 3)))
        agent.copies[:] = before
        agent.update(x, 0.5, 0.75, x_next, taken)
        (copy,) = np.flatnonzero((agent.copies != before).any(axis=1))
        own, ahead = before[copy], (x_next @ before[copy], x_next @ before[copy - 1])
        error = 0.5 + 0.75 * next_value(learner, *ahead, taken, 0.1) - own @ x
        wanted = own + 0.25 * (error * x - float(learner.ridge) * own)
        assert agent.copies[copy] == pytest.approx(wanted, rel=0, abs=ROUNDING)


def interpreted(kernel, X, Y):
    gaps = X[:, None] - Y
    if isinstance(kernel, SeparableKernel):
        return np.vectorize(kernel.formula)(gaps, *(getattr(kernel, name) for name in kernel.learnable)).prod(axis=-1)
    r2 = ((gaps / kernel.lengthscale) ** 2).sum(axis=-1)
    return sum(weight * kernel.formula(rate * r2, *kernel.shape_parameters) for weight, rate in kernel.mixture)


def wendland(X, Y):
    r = np.minimum(abs(X[:, None] - Y) / 0.9, 1)
    return ((1 - r) ** 3 * (3 * r + 1)).prod(axis=-1)


POINTS = np.random.default_rng(0).uniform(-1, 1, (6, 2))
# A general Matérn kernel is a sum of a few hundred terms.
SUMMATION = 1000 * np.finfo(float).eps


@pytest.mark.parametrize(
    ("make", "definition"),
    [
        (lambda: grl.RBF(0.7), kernel_definitions.rbf(0.7)),
        *((lambda nu=nu: grl.Matern(nu, 0.7), kernel_definitions.matern(nu, 0.7)) for nu in (0.5, 1.5, 2.5, 3.7)),
        (lambda: grl.RationalQuadratic(0.4, 3), kernel_definitions.rational_quadratic(0.4, 3)),
        (lambda: grl.Periodic(1.3, 0.6), kernel_definitions.periodic(1.3, 0.6)),
        (lambda: grl.Wendland(0.9), wendland),
    ],
)
def test_an_interpreted_profile_is_its_definition(make, definition):
    assert interpreted(make(), POINTS, POINTS) == pytest.approx(definition(POINTS, POINTS), rel=0, abs=SUMMATION)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [k for k in grl.KERNELS if issubclass(k, RadialKernel | SeparableKernel)])
def test_a_compiled_kernel_is_its_interpreted_formula(kind):
    for kernel in kind.examples():
        points = np.random.default_rng(0).uniform(-1, 1, (6, kernel.dimension or 2))
        assert kernel(points, points) == pytest.approx(interpreted(kernel, points, points), rel=0, abs=SUMMATION)

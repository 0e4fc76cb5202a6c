"""The disk cache is used when nothing has changed, and never when something has."""

import math
import os
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest

from grl_impl.numerics.compilation import compile_loop, freeze
from grl_impl.numerics.elementary import exp
from grl_spec.errors import InputError

FILES = {
    "constants.py": "FACTOR = 2\n",
    "formulas.py": """
import constants

def helper(x):
    return x + 1

def formula(x):
    return constants.FACTOR * helper(x)

def long_formula(c):
    def formula(x):
        for _ in range(40):
            x = (x * c + 1) / (x + c) if x > c else (x + 3) / (c + 2)
        return x
    return formula
""",
    "main.py": """
import sys
from formulas import *
from grl_impl.numerics.compilation import compile_loop

def loop_over(formula):
    def loop(x):
        return formula(x)
    return compile_loop(loop)

for expression in sys.argv[1:]:
    chosen = eval(expression)
    loop = loop_over(chosen)
    assert abs(loop(3.0) - chosen(3.0)) < 1e-12, "the compiled loop runs another formula"
    print("hit" if loop.stats.cache_hits else "miss")
""",
}


@pytest.fixture
def run(tmp_path):
    """Runs the named formulas in a new process, and says which came from the cache."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DISABLE_JIT": "0"}

    def run(*formulas):
        command = [sys.executable, "-B", "main.py", *formulas]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


@pytest.mark.slow
def test_only_an_edited_formula_is_compiled_again(run, tmp_path):
    assert run("formula", "helper") == ["miss", "miss"]
    (tmp_path / "constants.py").write_text("FACTOR = 5\n")
    assert run("formula", "helper") == ["miss", "hit"]
    (tmp_path / "formulas.py").write_text(FILES["formulas.py"].replace("x + 1\n", "x - 1\n"))
    assert run("formula") == ["miss"]


@pytest.mark.slow
def test_formulas_of_one_factory_that_were_cached_apart_load_together(run):
    assert run("long_formula(2)") + run("long_formula(7)") == ["miss", "miss"]
    assert run("long_formula(7)", "long_formula(2)") == ["hit", "hit"]


def test_the_loops_also_run_interpreted():
    program = "import grl_impl as grl; print(grl.Field(grl.RBF(), 1).fit([0], [4]).gradient([1]).item())"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert float(printed) == pytest.approx(-2 * math.exp(-1 / 2))


def define(source, **scope):
    exec(source, scope)
    return scope["f"]


@pytest.mark.parametrize(
    ("source", "first", "second"),
    [
        ("def f(x): return c * x", 1, 2),
        ("def f(x): return c * x", 1, 1.0),
        ("def f(x, a=c): return a * x", 1, 2),
        ("def f(x): return sum([c for _ in range(2)])", 1, 2),
        ("def f(x): return c[1000]", np.zeros(2000), np.eye(2000)[1000]),
        ("def f(x): return c[0][0]", ((1,),), ((2,),)),
        ("def f(x): return c(x)", math.sin, math.cos),
        ("def f(x): return c(x)", lambda x: x + 1, lambda x: x + 2),
        ("f = (lambda a: lambda x: a * x)(c)", 1, 2),
    ],
)
def test_all_that_a_formula_refers_to_is_part_of_its_identity(source, first, second):
    assert freeze(define(source, c=first)) is freeze(define(source, c=first))
    assert freeze(define(source, c=first)) is not freeze(define(source, c=second))


def test_a_global_that_changes_within_a_process_is_followed():
    formula = define("def f(x): return c * x", c=2.0)
    before = compile_loop(formula)
    formula.__globals__["c"] = 3.0
    assert (before(1.0), compile_loop(formula)(1.0)) == (2.0, 3.0)


def test_what_cannot_be_digested_is_compiled_without_the_cache():
    settings = namedtuple("Settings", "factor")(4.0)
    loop = compile_loop(lambda x: settings.factor * x)
    assert loop(2.0) == 8.0
    assert loop.stats.cache_path is None


def test_numpy_and_math_functions_are_replaced_by_the_vector_ones():
    assert freeze(lambda: (np.exp, math.exp))() == (exp, exp)


def test_recursion_is_refused():
    with pytest.raises(InputError, match="f calls itself"):
        freeze(define("def f(x): return f(x)"))

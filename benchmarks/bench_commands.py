"""Each command in a fresh process. Its first call starts with an empty cache of compiled loops.

No other program gives these answers, so the baseline is a time that a person will wait.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import grl_impl as grl
from benchmarks.bench_repair import diverging_problem
from benchmarks.harness import Comparison

PROMPT, PATIENT, LONG = 2, 10, 60  # seconds
PROGRAM = """import atexit, re, sys
atexit.register(lambda: print(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0], file=sys.stderr))
from grl_cli.main import main
main()"""

COMMANDS = {
    "examples": PROMPT,
    "analyze example:baird --certificate small-proof.json": PROMPT,
    "analyze large.json --certificate large-proof.json": PATIENT,
    "analyze example:baird --html page.html": PATIENT,
    "analyze example:baird-actions --algorithm q-learning": PROMPT,
    "verify small-proof.json": PROMPT,
    "verify large-proof.json": PATIENT,
    "batch example:baird example:kolter large.json": PATIENT,
    "simulate example:baird --step-size 0.001": PROMPT,
    "simulate large.json --step-size 0.001 --steps 100000": PATIENT,
    "sweep example:baird --vary discount": PROMPT,
    "sweep large.json --vary discount": PATIENT,
    "repair example:baird --out fixes": PATIENT,
    "repair diverging.json --out fixes": LONG,
    "weightings example:kolter": PROMPT,
    "weightings large.json": PATIENT,
    "counterexample --algorithm tdrc": PATIENT,
    "solve example:baird": PROMPT,
    "solve large.json": PROMPT,
    "convert example:baird small.npz": PROMPT,
    "convert large.json large.npz": PROMPT,
    "record FrozenLake-v1 --steps 1000 --out short.csv": PROMPT,
    "record FrozenLake-v1 --steps 100000 --out long.csv": PATIENT,
    "analyze long.csv --discount 0.9 --features tabular --target uniform": PROMPT,
    "train CartPole-v1 --steps 500 --episodes 2": PATIENT,
    "train CartPole-v1": LONG,
    "check own:kernel --dim 2": PATIENT,
    "prove": LONG,
}


def write_inputs(folder: Path, states: int = 300, width: int = 40) -> None:
    """A sparse off-policy problem whose updates follow a buffer, a dense one that diverges, and a kernel to check."""
    random = np.random.default_rng(7)
    successors = random.integers(states, size=(states, 3, 4))
    grl.Problem(
        transitions=np.eye(states)[successors].mean(axis=2),
        rewards=random.normal(size=(states, 3)).round(2),
        features=(random.normal(size=(states, width)) * random.lognormal(size=(states, 1))).round(3),
        discount=0.95,
        target_policy=random.integers(3, size=states),
        behavior_policy="uniform",
        state_weights=random.lognormal(0, 2, states).round(4),
    ).save(folder / "large.json")
    diverging_problem(states, width).save(folder / "diverging.json")
    (folder / "own.py").write_text("import grl_impl\nkernel = grl_impl.Matern(2.5)\n")


def run(line: str, folder: Path, cache: str) -> tuple[object, int]:
    """Its JSON, and its peak in bytes."""
    command, variables = [sys.executable, "-c", PROGRAM, *line.split(), "--json"], {"NUMBA_CACHE_DIR": cache}
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=True)
    return json.loads(done.stdout), 1024 * int(done.stderr.split()[-1])


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        for line, allowed in COMMANDS.items():
            job = partial(run, line, folder, tempfile.mkdtemp(dir=folder))
            yield Comparison(
                f"`grl {line}`",
                job,
                {},
                lambda ours, _: bool(ours[0]),
                1,
                allowed_seconds=allowed,
                peak_of=lambda ours: ours[1],
            )

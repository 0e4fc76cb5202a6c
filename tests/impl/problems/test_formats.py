"""What every format in the catalogue must do, the schema of our own, and seeded damage to tables."""

import json
from contextlib import suppress
from dataclasses import fields
from importlib.resources import files
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import grl_impl as grl
from grl_impl.problems.conversion import WRITABLE, convert
from grl_impl.problems.examples import EXAMPLES
from grl_impl.problems.explicit import explicit_document
from grl_impl.problems.formats.catalogue import FORMATS, ReadOptions, format_of
from grl_impl.problems.keys import MODEL_KEYS, SETTING_KEYS
from grl_impl.problems.transition_list import FIELDS
from grl_spec.errors import InputError

SCHEMA = json.loads(files("grl_impl.problems").joinpath("problem.schema.json").read_bytes())
CASES = sorted((Path(__file__).parents[2] / "cases").glob("*/*.json"))
NAMED = {
    "transitions": [
        {"state": "=home", "action": "go", "next_state": "1.0", "probability": "1/3", "reward": "-1/7"},
        {"state": "=home", "action": "go", "next_state": "NA", "probability": "2/3", "reward": 2, "terminated": True},
        {"state": "1.0", "action": "'wait ", "next_state": "=home", "reward": 1e-30},
    ],
    "features": {"=home": [1, 0], "1.0": ["1/3", 2]},
    "coordinates": {"=home": [0], "1.0": [5], "NA": [1]},
    "start": "=home",
}
MODELS = {
    "named": NAMED,
    "rounded": {"transitions": [[[0.333, 0.333, 0.333]], [[0, 1, 0]], [[0.1, 0.2, 0.7]]], "rewards": [[1], [0], [2]]},
    "episodic": {
        "transitions": [[[0.1, 0.2], [0, 0]], [[0, 1], [1, 0]]],
        "rewards": [[1, 2], [3, 4]],
        "episodic": True,
    },
    "doubles": {"transitions": np.random.default_rng(0).dirichlet(np.ones(4), (4, 2)).tolist()},
    "lake": {"environment": {"id": "FrozenLake-v1"}},
}

each_format = pytest.mark.parametrize("known", FORMATS, ids=lambda known: known.name)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(document):
    Path("source.json").write_text(json.dumps(document | {"discount": 0.9}))
    return "source.json"


def by_name(problem):
    """Every outcome exactly, whatever the order of the states and actions."""
    states, actions = problem.dynamics.states, problem.dynamics.actions
    named = {"state": states, "action": actions, "next_state": states}
    records = explicit_document(problem)["transitions"]
    outcomes = {str([named[key].label(v) if key in named else v for key, v in row.items()]) for row in records}
    return outcomes, {states.label(state) for state in problem.dynamics.terminal}


@each_format
def test_a_format_is_found_by_name_and_suffix(known):
    assert [format_of(Path(f"A{suffix.upper()}")) for suffix in known.suffixes] == [known] * len(known.suffixes)
    assert format_of(Path("a.json"), known.name) is known
    assert set(known.options) <= {option.name for option in fields(ReadOptions)}


@each_format
def test_a_missing_file_is_named(known):
    with pytest.raises(InputError, match=r"^nowhere: cannot be read"):
        grl.load("nowhere", format=known.name, discount=0.9)


@each_format
@pytest.mark.parametrize("content", [b"", np.random.default_rng(0).bytes(300)], ids=["empty", "noise"])
def test_a_file_of_another_kind_is_refused(known, content):
    Path("other").write_bytes(content)
    with pytest.raises(InputError, match=r"^other: "):
        grl.load("other", format=known.name, discount=0.9)


@pytest.mark.parametrize("name", WRITABLE)
@pytest.mark.parametrize("model", MODELS)
def test_what_is_written_reads_back_exactly(name, model):
    original = grl.load(saved(MODELS[model]))
    done = convert("source.json", "copy", to=name)
    if WRITABLE[name].model_only:
        copy = grl.load("copy", format=name, discount=0.9)
        settings = {"discount", *MODELS[model].keys() & SETTING_KEYS, *["time_limit"] * (model == "lake")}
        assert all(key in done.left_out[0] for key in settings)
    else:
        copy = grl.load("copy", format=name)
        assert explicit_document(copy) == explicit_document(original) and not done.left_out
        assert original.coordinates is None or copy.coordinates.rows() == original.coordinates.rows()
    assert by_name(copy) == by_name(original)


def test_a_table_says_what_it_loses_of_the_model():
    done = convert(saved(NAMED | {"states": ["NA", "1.0", "=home"], "actions": ["go", "'wait ", "fly"]}), "copy.csv")
    assert "order of the states" in done.left_out[1] and "action 'fly'" in done.left_out[-1]


def test_the_schema_lists_exactly_the_keys():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert tuple(SCHEMA["properties"]) == MODEL_KEYS + SETTING_KEYS
    assert tuple(SCHEMA["$defs"]["transition"]["properties"]) == FIELDS


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_schema_accepts_a_saved_example(name):
    convert(f"example:{name}", "example.json")
    jsonschema.Draft202012Validator(SCHEMA).validate(json.loads(Path("example.json").read_bytes()))


def test_the_schema_accepts_typed_files():
    for document in MODELS.values():
        grl.load(saved(document | {"$schema": "problem.schema.json"}))
        jsonschema.Draft202012Validator(SCHEMA).validate(json.loads(Path("source.json").read_bytes()))


@pytest.mark.slow
def test_the_schema_accepts_every_case():
    assert CASES
    for path in CASES:
        jsonschema.Draft202012Validator(SCHEMA).validate(json.loads(path.read_bytes()))


@pytest.mark.parametrize(
    "change", [{"gamma": 1}, {"discount": 2}, {"features": [["x"]]}, {"transitions": [{"state": 0}]}], ids=range(4)
)
def test_the_schema_refuses_what_loading_refuses(change):
    document = {"transitions": [[[1]]], "discount": 0.9} | change
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(document)
    with pytest.raises(InputError):
        grl.Problem(**document)


SCRAPS = [*b",;\t \"'#\n\r\0/%.-e0179[]{}:\xff", b"", b"1e400", b"nan", b"9" * 30, b"state", b"true", b"null", b"1/0"]
SIDE_TABLES = {
    "features.csv": "state,action,feature,value\n0,0,0,1\n1,1,2,0.5\n",
    "features.txt": "a b\n1 2\n3 4\n",
    "target_policy.csv": "state;0;1\n0;0,5;0,5\n1;1;0\n",
    "start.csv": "1\n0\n",
}


def damaged(content, random):
    content = bytearray(content)
    for _ in range(random.integers(1, 4)):
        at, scrap = random.integers(len(content) + 1), SCRAPS[random.integers(len(SCRAPS))]
        scrap = bytes([scrap]) if isinstance(scrap, int) else scrap
        content[at : at + random.choice([0, len(scrap), len(scrap), 6])] = scrap
    return content


@pytest.mark.parametrize("trials", [15, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["model.json", "model.csv", "model.parquet", "features.npy", *SIDE_TABLES])
def test_a_damaged_file_is_read_or_refused(name, trials):
    key, model = Path(name).stem, saved(NAMED if name.startswith("model") else MODELS["episodic"])
    if key == "model":
        convert(model, name)
    elif name in SIDE_TABLES:
        Path(name).write_text(SIDE_TABLES[name])
    else:
        np.save(name, np.eye(2))
    arguments = (name, {}) if key == "model" else (model, {key: name})
    intact, random, loaded = Path(name).read_bytes(), np.random.default_rng(0), []
    for trial in range(trials):
        Path(name).write_bytes(damaged(intact, random) if trial else intact)
        with suppress(InputError):
            grl.load(arguments[0], discount=0.9, **arguments[1])
            loaded.append(trial)
    assert loaded[0] == 0 and len(loaded) < trials

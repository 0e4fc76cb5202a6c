"""What a problem says of keys that are missing or mistaken."""

import re

import pytest

import grl_impl as grl
from grl_spec import InputError

CHOICE = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]
CHAIN = [[[0, 1]], [[1, 0]]]


def flags_asked_for(job):
    with pytest.raises(InputError) as refusal:
        job()
    return re.findall(r"\(--(\w+)\)", str(refusal.value))


@pytest.mark.parametrize(
    ("keys", "flags"),
    [
        ({}, ["discount", "features", "target", "behavior"]),
        ({"discount": 0.9}, ["features", "target", "behavior"]),
        ({"discount": 0.9, "features": "tabular"}, ["target", "behavior"]),
        ({"target_policy": "uniform"}, ["discount", "features", "behavior"]),
        ({"state_weights": [1, 2]}, ["discount", "features", "target"]),
        ({"transitions": CHAIN}, ["discount", "features"]),
    ],
)
def test_all_that_is_lacking_is_named_at_once(keys, flags):
    assert flags_asked_for(lambda: grl.analyze(grl.Problem(**{"transitions": CHOICE} | keys))) == flags


def test_a_table_in_a_file_is_not_lacking(tmp_path):
    (model := tmp_path / "model.json").write_text(f'{{"transitions": {CHOICE}}}')
    (features := tmp_path / "features.csv").write_text("1\n2\n")
    assert flags_asked_for(lambda: grl.load(model, features=features, target_policy=[0, 0])) == ["discount", "behavior"]


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"gamma": 0.9}, "did you mean 'discount'"),
        ({"target": "uniform"}, "did you mean 'target_policy'"),
        ({"features": "features.csv"}, "grl.load can name a file"),
    ],
)
def test_a_mistaken_key_gets_the_right_hint(keys, hint):
    with pytest.raises(InputError, match=hint):
        grl.Problem(transitions=CHOICE, discount=0.9, **keys)

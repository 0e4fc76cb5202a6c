"""Cassandra's format, and the explicit formats of PRISM and Storm."""

import re
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

import grl_impl as grl
from grl_impl.problems.explicit import explicit_document
from grl_spec.errors import InputError

POMDP = """# a comment: with T: in it
discount : 0.9
values: cost
states: dry wet
actions: L R
observations: 2
start exclude: wet
T: * identity
T: R : dry
0.25 0.75
T:R:wet reset
O: * uniform
O: R : wet
0.1 0.9
R: * : * : * : * 1
R: R : dry : wet : 1 - 2.0
"""
PRISM = {
    "m.tra": "# Transitions (MDP)\n2 3 4\n0 0 0 1/3 try\n0 0 1 2/3 try\n0 1 0 1 rest\n1 0 1 1 rest\n",
    "m.lab": '0="deadlock" 10="init"\n0: 0\n1: 0 10\n',
    "m.sta": "(x,up)\n0:(3,false)\n1:(-1,true)\n",
    "m1.srew": '# Reward structure "fuel"\n# State rewards\n2 1\n0 0.1\n',
    "m1.trew": '# Reward structure "fuel"\n2 3 2\n0 0 0 0.2\n0 0 1 0.2\n',
}
STORM = {
    "m.tra": "mdp\n0 1 0 1/3\n0 1 1 2/3\n0 0 0 1\n1 0 1 1\n",
    "m.lab": "#DECLARATION\ninit initial\n#END\n0 initial\n1 init\n",
    "m.fuel.state.rew": "0 0.1\n",
    "m.fuel.trans.rew": "0 1 0 0.2\n0 1 1 0.2\n",
}
DRN = """// a comment
@type: MDP
@parameters

@reward_models
time fuel
@nr_states
2
@model
state 0 [1, 0.1] initial
//[x=3]
\taction try [0, 0.2]
\t\t0 : 1/3
\t\t1 : 2/3
\taction rest [0, 0]
\t\t0 : 1
state 1 [1, 0] up init
\taction rest [0, 0]
\t\t1 : 1
"""
MEANT = {"transitions": [[[1, 0], ["1/3", "2/3"]], [[0, 1], [0, 0]]], "rewards": [[0.1, 0.3], [0, 0]], "start": 1}
SAMPLES = {"pomdp": {"m.pomdp": POMDP}, "prism": PRISM, "storm": STORM, "drn": {"m.drn": DRN}}


def options_for(kind):
    return {} if kind == "pomdp" else {"reward_model": "fuel"}


@pytest.fixture
def load(tmp_path):
    def written_and_loaded(files, **options):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode())
        return grl.load(tmp_path / next(iter(files)), discount=0.9, **options)

    return written_and_loaded


def test_a_pomdp_gives_the_mdp_beneath_it(load):
    problem = load({"m.pomdp": POMDP})
    assert problem.dynamics.outcomes(1) == ({0: fmpq(1, 4), 1: fmpq(3, 4)}, {0: -1, 1: fmpq(17, 10)})
    assert problem.dynamics.outcomes(3) == ({0: 1}, {0: -1})
    assert problem.dynamics.outcomes(2)[0] == {1: 1}


@pytest.mark.parametrize(
    ("line", "weights"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [1, 0, 1]),
        ("start:\n0.333 0.333 0.333", [1, 1, 1]),
        ("start include: a 1", [1, 1, 0]),
        ("start exclude: 0", [0, 1, 1]),
    ],
)
def test_each_form_of_the_start_is_where_reset_leads(load, line, weights):
    problem = load({"m.mdp": f"values: reward states: a b c actions: 1\n{line}\nT: * : * reset"})
    expected = {state: fmpq(1, sum(weights)) for state in range(3) if weights[state]}
    assert problem.start.row(0) == problem.dynamics.transitions.row(1) == expected


@pytest.mark.parametrize("observations", [0, 2])
@pytest.mark.parametrize("seed", range(5))
def test_later_rules_overwrite_as_in_a_dense_table(load, seed, observations):
    generator, width = np.random.default_rng(seed), observations or 1
    tables = {"T": np.full((2, 3, 3), Fraction(1, 3)), "R": np.full((2, 3, 3, width), Fraction(0))}
    lines = ["values: reward states: 3 actions: 2", "T: * uniform"]
    if observations:
        tables["O"] = np.full((2, 3, 2), Fraction(1, 2))
        lines[1:1] = ["observations: 2", "O: * : * : * 0.5"]
    for name in generator.choice(list(tables), 20):
        shape = tables[name].shape
        fields = generator.integers(1 + bool(observations), 4 + bool(observations)) if name == "R" else 1 + seed % 2
        index = [generator.choice(["*", str(generator.integers(length))]) for length in shape[:fields]]
        if name == "R":
            tenths = np.asarray(generator.integers(-2, 3, shape[fields:]))
        else:
            tenths = generator.multinomial(10, generator.dirichlet([0.3] * shape[-1]), shape[fields:-1])
        tables[name][tuple(slice(None) if i == "*" else int(i) for i in index)] = tenths.astype(object) * Fraction(
            1, 10
        )
        lines.append(f"{name}: {' : '.join(index)}\n{' '.join(map(str, tenths.ravel() / 10))}")
    paid = (tables["R"] * tables["O"][:, None]).sum(axis=3) if observations else tables["R"][..., 0]
    meant = grl.Problem(transitions=tables["T"].swapaxes(0, 1), rewards=paid.swapaxes(0, 1), discount=0.9)
    assert (
        explicit_document(load({"m.mdp": "\n".join(lines)}))["transitions"] == explicit_document(meant)["transitions"]
    )


def test_wildcards_of_zeros_and_rewards_are_never_expanded(load):
    text = "values: reward states: 50000 actions: 2 T: * : * : * 0 T: * identity R: * : * : * 2"
    assert (load({"m.mdp": text}).dynamics.expected_rewards == 2).all()
    with pytest.raises(InputError, match="stand for 5000000000 entries"):
        load({"m.mdp": text.replace("identity", "uniform")})


@pytest.mark.parametrize("kind", ["prism", "storm", "drn"])
def test_the_model_checkers_formats_mean_the_same(load, kind):
    problem = load(SAMPLES[kind], reward_model="fuel")
    assert explicit_document(problem) == explicit_document(grl.Problem(discount=0.9, **MEANT))
    assert problem.dynamics.actions.labels == (None if kind == "storm" else ("rest", "try"))


def test_the_files_that_were_used_are_named(load):
    problem = load(PRISM)
    assert problem.coordinates.floats.tolist() == [[3, 0], [-1, 1]]
    assert "the rewards are from m1.srew plus m1.trew" in problem.dynamics.assumptions


def test_the_user_chooses_among_reward_files(load):
    files = PRISM | {"m2.srew": '# Reward structure: "time"\n2 1\n1 5\n'}
    with pytest.raises(InputError, match="--reward-model m1 or m2"):
        load(files)
    for chosen, paid in {"time": [0, 5], "2": [0, 5], "m1.srew": [0.1, 0], "none": [0, 0]}.items():
        assert load(files, reward_model=chosen).dynamics.expected_rewards[:, 0].tolist() == paid
    assert load(files | {"m2.tra": ""}).dynamics.expected_rewards[1, 0] == 0  # now m2.srew is another model's
    with pytest.raises(InputError, match="--reward-model time or fuel"):
        load({"m.drn": DRN})


def test_another_export_borrows_rewards_only_where_the_numbering_cannot_matter(load):
    first, swapped = "2 3 3\n0 0 0 1 a\n0 1 1 1 b\n1 0 1 1 a\n", "2 3 3\n0 0 1 1 b\n0 1 0 1 a\n1 0 1 1 a\n"
    files = {"m.exact.tra": swapped, "m.tra": first, "m.srew": "2 1\n0 2\n", "m.trew": "2 3 1\n1 0 1 5\n"}
    assert load(files).dynamics.expected_rewards.tolist() == [[2, 2], [5, 0]]
    files["m.trew"] = "2 3 1\n0 1 1 5\n"
    with pytest.raises(InputError, match="line 2 rewards a transition that the model does not have"):
        load(files)
    with pytest.raises(InputError, match="line 2 depends on how choices are numbered"):
        load(files | {"m.exact.tra": swapped.replace("0 1 0 1", "0 1 1 1")})


def test_reward_files_of_no_model_are_not_passed_over(load):
    files = {"chain.tra": "1 1\n0 0 1\n", "gains.srew": "1 1\n0 3\n"}
    with pytest.raises(InputError, match="--reward-model gains or none"):
        load(files)
    assert load(files, reward_model="gains").dynamics.expected_rewards.tolist() == [[3]]


def test_chains(load):
    for header in ("dtmc", "2 3"):
        problem = load({"c.tra": f"{header}\n0 0 0.5\n0 1 .5\n1 1 1\n"})
        assert problem.dynamics.transitions.probabilities.tolist() == [[0.5, 0.5], [0, 1]]


def test_labels_that_do_not_tell_choices_apart_give_way_to_positions(load):
    actions = load(PRISM | {"m.tra": PRISM["m.tra"].replace("try", "rest")}).dynamics.actions
    assert (actions.count, actions.labels) == (2, None)


@pytest.mark.parametrize("kind", SAMPLES)
def test_line_endings_and_spacing_change_nothing(load, kind):
    def untidy(text):
        return "\ufeff\r\n" + re.sub(r"(?<=\d) ", " \t  ", text).replace("\n", " \r\n\r\n  ")

    clean = explicit_document(load(SAMPLES[kind], **options_for(kind)))
    files = {name: untidy(text) for name, text in SAMPLES[kind].items()}
    assert explicit_document(load(files, **options_for(kind))) == clean


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("pomdp", "0.25 0.75", "0.25 0.7 0.05", "line 9: this form of 'T' takes 2 numbers, but has 3"),
        ("pomdp", "0.25 0.75", "0.25 0.7", "state 'dry', action 'R' sums to 0.95"),
        ("pomdp", "0.25 0.75", "0.25 x", "line 9: 'x' is not a number"),
        ("pomdp", "0.1 0.9", "0.1 0.8", "'O: R : wet' sums to 0.9"),
        ("pomdp", "T:R:wet", "T:R:wett", "line 11: unknown state 'wett'; did you mean 'wet'"),
        ("pomdp", "T: * identity", "", "'T: L : dry' has no probabilities; 'T: L : wet' has"),
        ("pomdp", "values: cost", "", "without 'values:'"),
        ("pomdp", "dry wet", "99999999999", "line 4: the number of states"),
        ("prism", "(MDP)", "(CTMC)", "continuous time"),
        ("prism", "(MDP)", "(SMG)", "a game"),
        ("prism", "0 0 0 1/3", "0 0 0 [0.3,0.4]", "line 3: its probabilities are intervals"),
        ("prism", "0 0 0 1/3", "0 0.5:1", "row form"),
        ("prism", "1 0 1 1 rest\n", "", "promises 4 transitions, but there are 3"),
        ("prism", "1 0 1 1 rest", "\n1 0 2 1 rest", "line 7: the next state must be from 0 to 1, not '2'"),
        ("prism", "2/3 try", "2/3 other", "line 3 and line 4 give one choice different actions"),
        ("prism", "0 0 1 0.2", "0 1 1 0.2", "m1.trew: line 4 rewards a transition that the model does not have"),
        ("prism", "0 0 1 0.2", "0 0 0 0.2", "m1.trew: line 4 repeats"),
        ("prism", "2 1\n0 0.1", "3 1\n0 0.1", "m1.srew: line 3: the counts are '3 1'"),
        ("storm", "mdp", "ctmc", "continuous time"),
        ("storm", "1 0 1 1\n", "", "state 1 has no transitions"),
        ("storm", "1 0 1 1\n", "1 9999999 9999999 1\n", "over the limit"),
        ("storm", STORM["m.tra"], "2 2\n0 1 200\n1 0 3\n", "rates of a CTMC"),
        ("drn", "MDP", "Markov Automaton", "continuous time"),
        ("drn", "@parameters\n", "@parameters\np", "parameters"),
        ("drn", "\n2\n", "\n3\n", "@nr_states is '3', but there are 2"),
        ("drn", "\taction try [0, 0.2]\n", "", "line 12: expected an action"),
        ("drn", "[0, 0.2]", "[0.2]", "line 12: expected 2 rewards"),
        ("drn", "1 : 2/3", "1 2/3", "line 14: expected 'next_state : probability'"),
    ],
)
def test_refusals_name_the_place_and_the_cause(load, kind, old, new, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        load({name: text.replace(old, new) for name, text in SAMPLES[kind].items()}, **options_for(kind))


NOISE = [
    "",
    "\n",
    " ",
    ":",
    "*",
    "-1",
    "0",
    "7",
    "1e999",
    "9" * 30,
    "nan",
    "[",
    "]",
    ",",
    "#",
    '"',
    "é",
    "²",
    "\0",
    "@",
]


@pytest.mark.parametrize("rounds", [15, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", SAMPLES)
def test_mangled_files_load_or_are_refused(load, kind, rounds):
    generator, refused = np.random.default_rng(rounds), 0
    for _ in range(rounds):
        name = generator.choice([*SAMPLES[kind], next(iter(SAMPLES[kind]))])
        pieces = re.findall(r"\w+|\W", SAMPLES[kind][name])
        for _ in range(generator.integers(1, 3)):
            start, others = generator.integers(len(pieces) + 1), [*NOISE, *pieces]
            pieces[start : start + generator.choice([0, 1, 1, 5, 99])] = [others[generator.integers(len(others))]]
        try:
            load(SAMPLES[kind] | {name: "".join(pieces)}, **options_for(kind))
        except InputError:
            refused += 1
    assert refused > rounds / 4


def test_a_quoted_label_is_one_label(load):
    labelled = DRN.replace("0.1] initial", '0.1] "before init ends"')
    assert load({"m.drn": labelled}, reward_model="fuel").start.row(0) == {1: 1}


def test_prisms_empty_lists_of_rewards_are_no_rewards(load):
    text = "@type: DTMC\n@reward_models\n\n@nr_states\n1\n@model\nstate 0 init\n\taction 0 []\n\t\t0 : 1\n"
    assert load({"m.drn": text}).dynamics.expected_rewards.tolist() == [[0]]


def test_a_move_that_two_actions_make_has_a_reward_for_each(load):
    model = {"d.tra": "2 3\n0 1 0.25 a\n0 1 0.75 b\n1 1 1\n"}
    assert load(model | {"d.trew": "2 3\n0 1 4\n1 1 3\n0 1 8\n"}).dynamics.expected_rewards.tolist() == [[7], [3]]
    with pytest.raises(InputError, match="line 2: the model has this move 2 times, but 1 rewards"):
        load(model | {"d.trew": "2 1\n0 1 4\n"})

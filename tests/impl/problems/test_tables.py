"""Models as tables, and features, policies and weights from files."""

import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import grl_impl as grl
from grl_impl.logs.source import is_log
from grl_impl.problems import sheets
from grl_impl.problems.explicit import explicit_document
from grl_spec.errors import InputError

NAMED = """state,action,next_state,probability,reward,terminated
home,stay,home,1,0,false
home,go,road,2/3,-1,false
home,go,home,1/3,-0.1,false
road,go,work,1,10,true
"""
NUMBERED = (
    "idstatefrom,idaction,idstateto,probability,reward\n0,0,0,1,5\n0,1,0,0.7,0\n0,1,1,0.3,0\n1,0,0,1,0\n1,1,1,1,9\n"
)
PER_PAIR = {"home": {"stay": [1, 0], "go": [2, 0.5]}, "road": {"go": [0, 3]}}


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved("named.csv", NAMED)
    saved("numbered.csv", NUMBERED)


def saved(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def meaning(source, **keys):
    return explicit_document(grl.load(source, discount=0.9, **keys))


def test_a_table_means_what_the_list_of_its_rows_means():
    records = pl.read_csv("named.csv").to_dicts()
    assert meaning("named.csv") == explicit_document(grl.Problem(transitions=records, discount=0.9))
    arrays = grl.Problem(transitions=[[[1, 0], [0.7, 0.3]], [[1, 0], [0, 1]]], rewards=[[5, 0], [0, 9]], discount=0.9)
    assert meaning("numbered.csv") == explicit_document(arrays)


@pytest.mark.parametrize("kind", [pl.Float32, pl.Float64, pl.String, pl.Decimal(5, 2)], ids=str)
def test_parquet_of_any_types(kind):
    frame = pl.read_csv("numbered.csv", infer_schema=False).cast({"probability": kind, "idaction": pl.Float64})
    frame.cast({"idstatefrom": pl.Categorical, "idstateto": pl.UInt8}).write_parquet("model.data")
    assert meaning("model.data", format="parquet") == meaning("numbered.csv")


def test_every_written_digit_counts():
    saved("long.csv", "s,s',p\n0,0,0.10000000000000000001\n0,1,0.89999999999999999999\n1,1,1\n")
    assert meaning("long.csv")["transitions"][0]["probability"] == f"{10**19 + 1}/{10**20}"


def test_an_episodic_table_ends_at_states_without_rows():
    saved("goal.csv", "state,next_state,probability,reward\na,a,0.5,0\na,goal,0.5,2\n")
    with pytest.raises(InputError, match=r"goal\.csv: line 3 leads to state 'goal', .* --episodic"):
        meaning("goal.csv")
    assert grl.policy_iteration(grl.load("goal.csv", discount=1, episodic=True)).values == pytest.approx([2, 0])


def test_the_successor_minus_one_is_no_state():
    ended = meaning(saved("ended.csv", "s,to,p,done\n0,0,0.5,0\n0,,0.5,1\n"))
    assert meaning(saved("flagged.csv", "s,to,p,done\n0,0,0.5,0\n0,-1,0.5,1\n")) == ended
    assert meaning(saved("bare.csv", "s,to,p\n0,0,0.5\n0,-1,0.5\n"), episodic=True) == ended


def test_names_that_look_like_numbers_key_a_table():
    saved("grid.json", json.dumps({"transitions": [[[0, 1]], [[1, 0]]], "states": ["0.5", "1.0"]}))
    assert meaning("grid.json", features=saved("f.csv", "state,x\n1.0,2\n0.5,1\n"))["features"] == [[1], [2]]


@pytest.mark.parametrize(
    ("text", "value"), [("x\n0,5\n1,5\n", [["1/2"], ["3/2"]]), ("x,y\n0,5\n1,5\n", [[0, 5], [1, 5]])], ids=range(2)
)
def test_a_stated_decimal_comma_is_no_separator(text, value):
    saved("two.json", json.dumps({"transitions": [[[0, 1]], [[1, 0]]]}))
    assert meaning("two.json", features=saved("f.csv", text), decimal=",")["features"] == value


def test_the_report_names_unused_columns_and_lookalikes():
    saved("odd.csv", "state,next_state,probability,count\na,A,1,5\nA,a,1,5\n")
    notes = " ".join(grl.load("odd.csv", discount=0.9).dynamics.assumptions)
    assert "'count' went unused" in notes and "'a' and 'A' are different states" in notes


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("state,action,reward,next_state\n0,0,1,0\n", {}, "is a log and not a model"),
        ("s,a,to,p\n0,0,0,0.15\n0,1,0,0.1\n", {}, "action 0 sums to 0.15.*action 1 sums to 0.1,"),
        ("s,to,p,rewrd\n0,0,1,1\n", {}, "--columns reward=HEADING"),
        ("s,to,p\n0,0,1\n0,,0\n", {}, "line 3 has no next_state"),
        ("s,to,p\n0,0,2\n\n0,0,-1\n", {}, "line 4: the probability is -1"),
        (NUMBERED, {"layout": "SAS"}, "--layout has no meaning for the csv format"),
        (NUMBERED, {"columns": {"stat": "x"}}, "did you mean 'state'"),
    ],
    ids=range(7),
)
def test_a_bad_model(text, keys, cause):
    with pytest.raises(InputError, match=rf"^bad\.csv: .*{cause}"):
        meaning(saved("bad.csv", text), **keys)


@pytest.mark.parametrize(
    ("model", "key", "text", "value"),
    [
        (
            "named",
            "features",
            "My features\n\nState;a;b\nroad;2;0,5\nhome;1;1/3\n",
            {"home": [1, "1/3"], "road": [2, 0.5]},
        ),
        ("named", "features", "home,1\nroad,2\n", {"home": [1], "road": [2]}),
        ("named", "features", ",state,x\n0,road,2\n1,home,1\n", {"home": [1], "road": [2]}),
        ("named", "features", "state,action,x,y\nroad,go,0,3\nhome,go,2,.5\nhome,stay,1,0\n", PER_PAIR),
        ("numbered", "features", "state,feature,value\n1,2,1/3\n0,0,1\n0,1,0\n", [[1, 0, 0], [0, 0, "1/3"]]),
        ("numbered", "features", "0,1\n1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("numbered", "features", "1," * 19 + "1\n" + "2," * 19 + "1/7\n", [[1] * 20, [2] * 19 + ["1/7"]]),
        (
            "named",
            "target_policy",
            "state,GO,stay\nhome,0.25,0.75\nroad,1,0\n",
            {"home": {"go": 0.25, "stay": 0.75}, "road": "go"},
        ),
        ("named", "target_policy", "state,action,why\nroad,go,must\nhome,stay,lazy\n", {"home": "stay", "road": "go"}),
        ("named", "target_policy", "state,go\nhome,1\nroad,1\n", {"home": "go", "road": "go"}),
        ("numbered", "behavior_policy", "state,action,p\n0,1,1/3\n0,0,2/3\n1,1,1\n", [["2/3", "1/3"], [0, 1]]),
        ("numbered", "behavior_policy", "state,1,0\n0,1,0\n1,0.25,0.75\n", [[0, 1], [0.75, 0.25]]),
        ("numbered", "target_policy", ",0\n0,1\n1,0\n", [1, 0]),
        ("numbered", "target_policy", "1.000000e+00\n0.000000e+00\n", [1, 0]),
        ("named", "state_weights", "state,visits\nroad,3\n", {"road": 1}),
        ("numbered", "state_weights", "1 3\n", [1, 3]),
        ("named", "start", "id,p\nroad,25%\nhome,75%\n", {"home": 0.75, "road": 0.25}),
    ],
    ids=range(17),
)
def test_a_table_means_its_value(model, key, text, value):
    assert meaning(f"{model}.csv", **{key: saved("table.csv", text)}) == meaning(f"{model}.csv", **{key: value})


@pytest.mark.parametrize(
    ("model", "key", "text", "cause"),
    [
        ("named", "features", "1\n2\n3\n", "no stated order"),
        ("named", "features", "state,x\nhome,1\n", "nothing for state 'road'"),
        ("named", "features", "state,x\nhome,1\nrode,2\n", "line 3: unknown state 'rode'; did you mean 'road'"),
        ("named", "features", "state,x\nhome,1\nroad,2\nhome,3\n", "line 4 repeats the state"),
        ("named", "features", "state,action,x\nhome,go,1\nroad,go,2\n", "nothing for state 'home', action 'stay'"),
        ("numbered", "features", "x\n0,5\n1,5\n", "line 2 has 2 cells, but line 1 has 1"),
        ("numbered", "features", "x,state\n1,1\n2,0\n", "may name the states or be a feature"),
        ("numbered", "features", ",state,x\n0,0,5\n1,1,6\n", "may name the states or be a feature"),
        ("numbered", "state_weights", "state;count\n0;1.234\n1;567\n", "line 2: .* --decimal"),
        ("numbered", "features", "1\n2\n3\n", "has 3 rows, but there are 2 states"),
        ("numbered", "features", "1," * 19 + "1\n" + "2," * 19 + "x\n", "line 2: column 20: 'x' is not a number"),
        ("named", "target_policy", "state,go,sty\nhome,1,0\nroad,1,0\n", "did you mean 'stay'"),
        ("named", "target_policy", "state,action\nhome,go\nroad,stay\n", "not available"),
        ("named", "state_weights", "home,O.5\nroad,0.5\n", "may be a row or the header"),
        ("numbered", "state_weights", "1\n-1\n", "line 2: state_weights must not be negative"),
        ("numbered", "start", "0.5\n0.25\n", "sums to 0.75"),
    ],
    ids=range(16),
)
def test_a_bad_table(model, key, text, cause):
    with pytest.raises(InputError, match=rf"^table\.csv: .*{cause}"):
        meaning(f"{model}.csv", **{key: saved("table.csv", text)})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.234;2\n3;4.567\n", [[1.234, 2], [3, 4.567]]),
        ("bias,state\n1,0\n1,1\n", [[1, 0], [1, 1]]),
        ("x,state\n1,0.5\n2,7\n", [[1, 0.5], [2, 7]]),
        ("id,x,state\n1,3,0\n0,4,1\n", [[4, 1], [3, 0]]),
    ],
    ids=range(4),
)
def test_points_are_decimals_and_a_later_state_column_is_a_feature(text, value):
    assert meaning("numbered.csv", features=saved("f.csv", text)) == meaning("numbered.csv", features=value)


def test_parquet_has_its_states_where_pandas_puts_the_index():
    pl.DataFrame({"x": [5, 6], "state": [1, 0]}).write_parquet("f.parquet")
    assert meaning("numbered.csv", features="f.parquet")["features"] == [[6], [5]]


@pytest.mark.parametrize("heading", ["cost", "payoff", "end", "absorbing", "gamma", "choice"])
def test_a_column_that_would_change_the_model_is_not_passed_over(heading):
    with pytest.raises(InputError, match=f"the column '{heading}'"):
        meaning(saved("more.csv", f"s,to,p,{heading}\n0,0,1,1\n"))


@pytest.mark.parametrize("heading", ["proba", "Probability (%)", "trans_prob"])
def test_a_model_with_an_unusual_heading_does_not_pass_for_a_log(heading):
    assert not is_log(Path(saved("odd.csv", f"state,next_state,{heading}\n0,0,1\n")))
    with pytest.raises(InputError, match=r"the probability\? Say --columns"):
        meaning("odd.csv")


def test_a_state_may_be_called_na():
    assert meaning(saved("na.csv", "s,to,p\nNA,EU,1\nEU,NA,1\n")) == meaning(saved("ab.csv", "s,to,p\na,b,1\nb,a,1\n"))
    assert meaning(saved("gap.csv", "s,to,p,done\na,NA,1,1\n"))["states"] == 1


def test_gzipped_tables(monkeypatch):
    grl.convert("numbered.csv", "model.TSV.gz")
    assert gzip.decompress(Path("model.TSV.gz").read_bytes()).startswith(b"state\taction")
    Path("f.csv.gz").write_bytes(gzip.compress(b"1\n2\n"))
    assert meaning("model.TSV.gz", features="f.csv.gz") == meaning("numbered.csv", features=[[1], [2]])
    Path("cut.csv.gz").write_bytes(Path("model.TSV.gz").read_bytes()[:-9])
    with pytest.raises(InputError, match="not a valid gzip file"):
        meaning("cut.csv.gz")
    monkeypatch.setattr(sheets, "MOST_BYTES", 20)
    with pytest.raises(InputError, match="more than 20 bytes"):
        meaning("model.TSV.gz")


def test_an_unknown_suffix_gets_the_list_of_formats():
    with pytest.raises(InputError, match=r"not valid JSON.*--format \(csv, "):
        meaning(saved("model.dat", NUMBERED))


def test_features_from_binary_files():
    features = np.array([[1, 0], [0.5, 2]])
    np.save("dense.npy", features)
    np.savez("several.npz", features=features, other=[1])
    sparse.save_npz("sparse.npz", sparse.csc_array(features))
    pl.DataFrame({"state": [1, 0], "x": [0.5, 1], "y": [2, 0]}).write_parquet("keyed.parquet")
    for name in ("dense.npy", "several.npz", "sparse.npz", Path("keyed.parquet")):
        assert meaning("numbered.csv", features=name) == meaning("numbered.csv", features=features)
    assert sparse.issparse(grl.load("numbered.csv", discount=0.9, features="sparse.npz").features.numbers.floats)
    sparse.save_npz("pairs.npz", sparse.eye_array(4, format="csr"))
    assert meaning("numbered.csv", features="pairs.npz") == meaning("numbered.csv", features=np.eye(4).reshape(2, 2, 4))


def test_an_array_that_claims_a_huge_size_allocates_nothing():
    with Path("huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (2, 10**12)})
    with pytest.raises(InputError, match=r"huge\.npy: is not a NumPy array"):
        meaning("numbered.csv", features="huge.npy")


def test_a_problem_file_cannot_name_another_file():
    saved("secret.csv", "1\n")
    saved("problem.json", json.dumps({"transitions": [[[1]]], "features": "secret.csv"}))
    for keys in ({}, {"state_weights": "secret.csv"}):
        with pytest.raises(InputError, match=r"unknown name 'secret\.csv'"):
            meaning("problem.json", **keys)


def test_limits_of_json(monkeypatch):
    start = '{"transitions": [[[1]]], "name": "\\\\\\"' + "[" * 300 + '", "notes": '
    assert meaning(saved("deep.json", start + "[" * 199 + "]" * 199 + "}"))["states"] == 1
    with pytest.raises(InputError, match="nested too deeply: the limit is 200"):
        meaning(saved("deeper.json", start + "[" * 200 + "]" * 200 + "}"))
    monkeypatch.setattr("grl_impl.problems.json_file.MOST_BYTES", 100)
    with pytest.raises(InputError, match="the limit for JSON is 100"):
        meaning("deep.json")


def random_table(n_states, seed=0):
    random = np.random.default_rng(seed)
    pairs = np.repeat(np.arange(2 * n_states), 4)
    offsets = np.tile(np.arange(4), 2 * n_states) + random.integers(n_states, size=2 * n_states).repeat(4)
    columns = {"state": pairs // 2, "action": pairs % 2, "next_state": offsets % n_states}
    chances = np.tile([0.1, 0.2, 0.3, 0.4], 2 * n_states)
    return pl.DataFrame(columns | {"probability": chances, "reward": random.normal(size=len(pairs))})


@pytest.mark.slow
def test_ten_times_the_rows_take_no_more_than_ten_times_the_memory(monkeypatch):
    """Both files are scanned in several batches, since what Polars holds for a small one cannot be traced."""
    monkeypatch.setattr("grl_impl.problems.scanning.LEAST_BYTES", 0)
    monkeypatch.setattr("grl_impl.problems.sheets.BATCH_BYTES", 2**18)
    peaks = []
    for n_states in (10, 10_000, 100_000):
        random_table(n_states).write_csv("model.csv")
        tracemalloc.start()
        assert grl.load("model.csv", discount=0.9).n_states == n_states
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] <= 10.5 * peaks[1]


@pytest.mark.slow
def test_optimal_values_agree_with_quantecon():
    markov = pytest.importorskip("quantecon.markov")
    random_table(50).write_csv("model.csv")
    for path in ["model.csv", *sorted((Path(__file__).parents[4] / "shared/files").glob("[rm]*_mdp.csv"))]:
        state, action, successor, chance, reward = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
        where = tuple(column.astype(int) for column in (state, action, successor))
        moves = np.zeros([column.max() + 1 for column in where])
        rewards = np.zeros(moves.shape[:2])
        np.add.at(moves, where, chance)
        np.add.at(rewards, where[:2], chance * reward)
        theirs = markov.DiscreteDP(rewards, moves, 0.95).solve("policy_iteration").v
        assert grl.policy_iteration(grl.load(path, discount=0.95)).values == pytest.approx(theirs, rel=1e-10)

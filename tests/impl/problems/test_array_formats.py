"""Models in .npz and .mat files, and in other libraries' objects."""

import io
import struct
import zipfile
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

import grl_impl as grl
from grl_impl.problems.explicit import explicit_document, file_document
from grl_impl.problems.formats import npz
from grl_spec.errors import InputError


def model(n_states=3, n_actions=2):
    generator = np.random.default_rng(0)
    moves = generator.multinomial(10, np.ones(n_states) / n_states, (n_states, n_actions)) / 10
    return moves, generator.integers(1, 30, (n_states, n_actions, n_states)) / 10


P, R = model()
EXPECTED = R[:, :, 0]


def same(problem, **keys):
    return explicit_document(problem) == explicit_document(grl.Problem(discount=0.9, **keys))


@pytest.fixture
def load(tmp_path):
    def saved_and_loaded(arrays, **options):
        np.savez_compressed(tmp_path / "m.npz", **arrays)
        return grl.load(tmp_path / "m.npz", **{"discount": 0.9} | options)

    return saved_and_loaded


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 0, 2), (0, 2, 1)], ids=str)
@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "f2"])
def test_an_order_that_the_shape_settles_needs_no_layout(load, axes, dtype):
    problem = load({"P": P.transpose(axes).astype(dtype), "R": R.transpose(axes).astype(dtype)})
    assert same(problem, transitions=P, rewards=R)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (EXPECTED, EXPECTED),
        (EXPECTED.T, EXPECTED),
        (EXPECTED[:, 0], EXPECTED[:, [0, 0]]),
        (EXPECTED[:, :1], EXPECTED[:, [0, 0]]),
        (R[:, 0], R[:, [0, 0]]),
        (R.transpose(1, 0, 2), R),
    ],
)
def test_rewards_in_the_usual_shapes(load, given, meant):
    assert same(load({"T": P, "reward": given}), transitions=P, rewards=meant)


def test_equal_sizes_demand_a_layout_for_transitions_and_for_rewards(load):
    moves, paid = model(2, 2)
    arrays = {"P": moves.transpose(1, 0, 2), "R": paid[:, :, 0]}
    with pytest.raises(InputError, match=r"--layout SAS for .*--layout ASS for .*--layout SSA for"):
        load(arrays)
    with pytest.raises(InputError, match=r"rewards has shape 2 × 2.*--layout ASS,SA for .*ASS,AS"):
        load(arrays, layout="ASS")
    assert same(load(arrays, layout="ass,sa"), transitions=moves, rewards=paid[:, :, 0])
    assert same(load({"P": moves.transpose(2, 0, 1)}, layout="NSA"), transitions=moves)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_a_scipy_matrix_with_a_row_for_each_pair_stays_sparse(tmp_path, form):
    sparse.save_npz(tmp_path / "m.npz", sparse.coo_array(P.transpose(1, 0, 2).reshape(6, 3), dtype="f4").asformat(form))
    with pytest.raises(InputError, match="--layout SAS"):
        grl.load(tmp_path / "m.npz", discount=0.9)
    problem = grl.load(tmp_path / "m.npz", discount=0.9, layout="ASS")
    assert same(problem, transitions=P) and sparse.issparse(problem.dynamics.transitions.numbers.floats)


def test_successors_end_at_minus_one(load):
    problem = load({"transitions": [[1, 0], [2, 0], [-1, 2]], "rewards": np.array([[0, 0], [0, 0], [1.1, 0]], "f4")})
    assert grl.policy_iteration(problem).values == pytest.approx([0.891, 0.99, 1.1], rel=1e-14)
    with pytest.raises(InputError, match=r"transitions\[2\]\[0\] is -2"):
        load({"transitions": [[1, 0], [2, 0], [-2, 2]]})
    with pytest.raises(InputError, match=r"--layout SS for .* --layout SA for"):
        load({"P": np.eye(2, dtype=int)})


def test_other_keys_and_unused_arrays(load):
    keys = {"features": np.array([[0.1], [0.2], [1]], "f4"), "target_policy": [0, 1, 1], "start": 2, "time_limit": 5}
    problem = load({"P": P, "gamma": np.float32(0.9), "V": [1, 2, 3], **keys}, discount=None)
    assert same(problem, transitions=P, **keys | {"features": [[0.1], [0.2], [1]]})
    assert "these arrays went unused: V" in problem.dynamics.assumptions


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"P": P, "T": P}, "P or T could be the transitions"),
        ({"X": P}, "it holds X: give --variables"),
        ({"P": P, "terminal": [0, 0, 1]}, "'terminal' looks like part of the MDP"),
        ({"P": np.array([{}])}, "pickled"),
        ({"P": P + 0j}, "complex128"),
        ({"P": P[:1]}, "shape 1 × 2 × 3"),
        ({"P": P, "R": np.ones(5)}, "rewards has shape 5"),
        ({"P": P, "R": EXPECTED * np.nan}, r"rewards\[0\]\[0\]"),
        ({"state": [10**12], "action": [0], "next_state": [0], "probability": [1]}, "over the limit"),
    ],
)
def test_refusals(load, arrays, cause):
    with pytest.raises(InputError, match=cause):
        load(arrays)


def test_columns_may_flag_their_endings(load):
    columns = {"state": [0, 0], "action": [0, 0], "next_state": [0, 0], "probability": [0.25, 0.75]}
    assert same(load(columns | {"terminated": [False, True]}), transitions=[[[0.25]]], episodic=True)


def test_variables_name_the_arrays(load):
    assert same(load({"X": P, "terminal": [0, 0, 1]}, variables={"transitions": "X"}), transitions=P)


@pytest.mark.parametrize(("shape", "cause"), [((10**6, 10**6), "over the limit"), ((9000, 9000), "more than the file")])
def test_a_header_that_lies_allocates_nothing(tmp_path, shape, cause):
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as file, file.open("P.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match=cause):
        grl.load(tmp_path / "m.npz")


TYPED = [
    {"state": "a", "action": "go", "next_state": "b", "probability": "1/3", "reward": 0.1},
    {"state": "a", "action": "go", "next_state": "end", "probability": "2/3", "reward": "1/7", "terminated": True},
    {"state": "b", "action": "wait", "next_state": "a"},
]
SPARSE_FEATURES = {"shape": [3, 2, 4], "entries": [[0, 1, 3, "1/3"], [2, 0, 0, 2]]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: grl.load("example:baird"),
        lambda: grl.load("gym:FrozenLake-v1", discount="6/7", features="tiles:2,2", target_policy="softmax:1"),
        lambda: grl.Problem(transitions=TYPED, discount=1, start="a", features="tabular", notes={"by": ["me"]}),
        lambda: grl.Problem(transitions=P, rewards=R, discount=0, features=SPARSE_FEATURES, state_weights=[1, 2, 0]),
        lambda: grl.Problem(transitions=P / 2, episodic=True, discount=0.5, features=[sparse.eye_array(3)] * 2),
        lambda: grl.Problem(transitions=[[[1]]], discount=0.5, features=[[1]], initial_weights=[2], name="7"),
    ],
)
def test_what_is_written_reads_back_exactly(tmp_path, make):
    npz.write(problem := make(), tmp_path / "m.npz")
    loaded = grl.load(tmp_path / "m.npz")
    assert file_document(loaded) == file_document(problem)
    assert sparse.issparse(loaded.features.numbers.floats) == sparse.issparse(problem.features.numbers.floats)


def cell(*items):
    cells = np.empty(len(items), object)
    for position, item in enumerate(items):
        cells[position] = item
    return cells


def test_a_matlab_struct_of_cells(tmp_path):
    moves, paid = model(2, 2)
    fields = {
        "P": cell(sparse.csc_array(moves[:, 0]), moves[:, 1]),
        "R": cell(paid[:, 0], paid[:, 1]),
        "discount": 0.9,
        "states": cell("low", "high"),
        "start": [0.5, 0.5],
        "episodic": False,
    }
    savemat(tmp_path / "m.mat", {"mdp": fields}, do_compression=True)
    problem = grl.load(tmp_path / "m.mat")
    assert same(problem, transitions=moves, rewards=paid, start=[0.5, 0.5])
    assert problem.dynamics.states.labels == ("low", "high")


@pytest.mark.slow
def test_matlab_arrays_and_numbers_that_count_from_one(tmp_path):
    def load(**arrays):
        savemat(tmp_path / "m.mat", arrays)
        return grl.load(tmp_path / "m.mat", discount=0.9)

    assert same(load(P=P.transpose(0, 2, 1), R=EXPECTED), transitions=P, rewards=EXPECTED)
    assert same(load(P=sparse.csc_array(P[:, 0]), R=EXPECTED[:, 0]), transitions=P[:, :1], rewards=EXPECTED[:, :1])
    assert same(load(T=[[2.0, 1], [3, 1], [3, 3]]), transitions=np.eye(3)[[[1, 0], [2, 0], [2, 2]]])
    with pytest.raises(InputError, match="from 0 or 1"):
        load(T=[[2, 1], [2, 1], [1, 1], [3, 3]])
    with pytest.raises(InputError, match="from 0 or from 1"):
        load(P=P, start=1)
    with pytest.raises(InputError, match="'P' is a struct or cell array"):
        load(P=cell(np.eye(2), np.eye(3)))


def mat_header(version):
    return b"MATLAB".ljust(124) + struct.pack("<H", version) + b"IM"


BOMB = zlib.compress(struct.pack("<II", 14, 2**32 - 8))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (mat_header(0x200), "version 7.3.*-v7"),
        (b"# Created by Octave", "not a MAT-file"),
        (mat_header(0x100) + struct.pack("<II", 14, 999), "cut short"),
        (mat_header(0x100) + struct.pack("<II", 15, len(BOMB)) + BOMB, "over the limit"),
    ],
    ids=["hdf5", "text", "short", "huge"],
)
def test_mat_files_that_are_refused_unread(tmp_path, content, cause):
    (tmp_path / "m.mat").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        grl.load(tmp_path / "m.mat")


def damaged(content, generator, start=0):
    content = bytearray(content)
    for position in generator.integers(start, len(content), generator.integers(1, 4)):
        content[position] = generator.choice([0, 1, 127, 255, generator.integers(256)])
    return bytes(content)


def is_refused(path, **options):
    try:
        grl.load(path, discount=0.9, **options)
    except InputError:
        return True
    return False


@pytest.mark.slow
def test_damaged_mat_files_load_or_are_refused(tmp_path):
    generator, clean, refused = np.random.default_rng(0), io.BytesIO(), 0
    savemat(clean, {"P": cell(*(sparse.csc_array(P[:, action]) for action in range(2))), "R": EXPECTED})
    for _ in range(20):
        (tmp_path / "m.mat").write_bytes(damaged(clean.getvalue(), generator, 128))
        refused += is_refused(tmp_path / "m.mat")
    assert refused > 5


@pytest.mark.parametrize("rounds", [30, pytest.param(1500, marks=pytest.mark.slow)])
def test_damaged_archives_and_odd_arrays_load_or_are_refused(tmp_path, rounds):
    generator, path, refused = np.random.default_rng(rounds), tmp_path / "m.npz", 0
    npz.write(grl.Problem(transitions=P, discount=0.9, features=SPARSE_FEATURES, target_policy="uniform"), path)
    clean, columns = path.read_bytes(), dict(np.load(path))
    pairs = {"P": P.reshape(6, 3), "R": np.ones(6), "s_indices": np.arange(6) // 2, "a_indices": np.arange(6) % 2}
    names = ["P", "R", "available", "start", "features", "states", "actions", "layout", "notes", "episodic"]
    names += ["initial_weights", "coordinates", "state_weights", "target_policy", "time_limit", "name", "gamma"]
    for _ in range(rounds):
        path.write_bytes(damaged(clean, generator))
        refused += is_refused(path)
        arrays = [columns, {"P": P, "R": R}, {"T": [[1, 0], [2, 0], [-1, 2]]}, pairs][generator.integers(4)]
        shape = generator.choice([0, 1, 2, 3, 3, 6], generator.integers(4))
        entries = generator.choice([0, 1, 1, 2, -1, 0.5, 100], shape).astype(generator.choice(list("?bfdU")))
        np.savez(path, **arrays | {str(generator.choice([*names, *arrays])): entries})
        refused += is_refused(path, layout=generator.choice([None, None, "SAS", "ASS,AS", "SA,S", "SS,SS"]))
    assert rounds < refused < 2 * rounds


def test_objects_are_known_by_their_attributes():
    paid = np.where([[False, True], [False, False], [False, False]], -np.inf, EXPECTED)
    meant = {"transitions": P, "rewards": np.nan_to_num(paid, neginf=0), "available": paid > -np.inf}
    assert same(grl.load(SimpleNamespace(Q=P, R=paid, beta=0.9, s_indices=None, a_indices=None)), **meant)
    states, actions = np.nonzero(paid > -np.inf)
    rows = {"Q": sparse.csr_array(P[states, actions]), "R": paid[states, actions]}
    assert same(grl.load(SimpleNamespace(**rows, beta=0.9, s_indices=states, a_indices=actions)), **meant)
    with pytest.raises(InputError, match=r"arrays go to grl\.Problem"):
        grl.load(P)


def matlab_object(name):
    """As MATLAB saves a table or a string: flags, three names, and an array."""

    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    names = b"".join(element(1, text) for text in (name, b"MCOS", b"table"))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + element(14, b""))


def test_rewards_in_a_matlab_object_are_not_lost_behind_a_later_object(tmp_path):
    savemat(content := io.BytesIO(), {"P": np.eye(2)})
    (tmp_path / "m.mat").write_bytes(content.getvalue() + matlab_object(b"R") + matlab_object(b"author"))
    with pytest.raises(InputError, match="'R' is a MATLAB object"):
        grl.load(tmp_path / "m.mat", discount=0.9, layout="SS")


def test_matlabs_logical_arrays_and_doubles_stored_as_bytes(tmp_path):
    available = np.array([[True, False], [True, True], [True, True]])
    arrays = {"P": np.uint8([[2, 3], [3, 1], [1, 2]]), "R": np.full((3, 2), 200, np.uint8), "available": available}
    savemat(tmp_path / "m.mat", arrays)
    dynamics = grl.load(tmp_path / "m.mat", discount=0.9).dynamics
    assert (dynamics.available == available).all() and dynamics.outcomes(2) == ({2: 1}, {2: 200})

import os
import pickle

import numpy as np
import polars as pl
import pytest

from grl_impl.numerics.rationals import rational
from grl_impl.problems import delimited, parquet_sheet, scanning, sheets
from grl_impl.problems.number_columns import exact_entries
from grl_impl.problems.sheets import Column, open_sheet, write_sheet
from grl_spec.errors import InputError

COLUMNS = (
    Column("state", "label", ("s",)),
    Column("reward", "number"),
    Column("done", "flag"),
    Column("absent", "number", required=False),
)
ROWS = [(3, 0.5, True), (40, -1250.25, False)]
SAVED = {
    "clean": "state,reward,done\n3,0.5,true\n40,-1250.25,false\n",
    "no last newline": "state,reward,done\n3,0.5,1\n40,-1250.25,0",
    "windows": "\ufeffState,REWARD,Done\r\n3,0.5,TRUE\r\n40,-1250.25,FALSE\r\n",
    "old mac": "state,reward,done\r3,0.5,1\r40,-1250.25,0\r",
    "german": "sep=;\nstate;reward;done\n3,0;0,5;1\n40,0;-1.250,25;0\n",
    "french": "state;reward;done\n3;0,5;1\n40;−1\u202f250,25;0\n",
    "tabs": "state\treward\tdone\n3\t50%\tyes\n40\t-1,250.25\tno\n",
    "title": "Run 7, state of play\n,,\n\n# by me\nstate,reward,done\n3,0.5,1\n,,\n\n40,-1250.25,0\n,,\n",
    "padded": ' "state" , reward,done\n 3 , "0.5", True \n40,-1250.25 ,False\n',
    "trailing": "state,reward,done,\n3,0.5,1,\n40,-1250.25,0,,\n",
    "pandas": ',note,done,s,reward\n0,a,True,3.0,0.5\n1,"b,\nc",False,40.0,-1250.25\n',
    "numpy": "# state reward done\n3.000e+00 5.0e-01 1.0e+00\n4.000e+01 -1.25025e+03 0.0e+00\n",
    "joined": "state,reward,done\n3,1/2,1\n# second run\nstate,reward,done\n40,-1250.25,0\n",
    "stray quote": 'state,reward,done,note\n3,0.5,1,5" wide\n40,-1250.25,0,\n',
}


@pytest.fixture
def sheet_of(tmp_path, either_reader):
    def make(text, columns=COLUMNS, **options):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_sheet(tmp_path / "table.csv", columns, **options)

    return make


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it(sheet_of, name):
    assert sheet_of(SAVED[name]).gathered(10).frame.rows() == ROWS


@pytest.mark.parametrize("name", ["clean", "no last newline", "windows"])
def test_a_large_clean_file_is_never_read_as_text(sheet_of, monkeypatch, name):
    monkeypatch.setattr(scanning, "LEAST_BYTES", 0)
    monkeypatch.delattr(delimited, "read_irregular")
    monkeypatch.delattr(pl.Series, "str")
    assert sheet_of(SAVED[name]).gathered(10).frame.rows() == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('state,reward,done\n1,2,0\n1,"1,234",0\n', r"line 3: reward '1,234' may have .* --decimal"),
        ("state;reward;done\n1;1.234;0\n", r"line 2: reward '1.234' may have .* --decimal"),
        ("state;reward;done\n1;0,5;0\n1;0.5;0\n", "line 3: reward '0.5' does not have the file's decimal mark"),
        ("state,reward,done\n\n1,0,5,1\n", "line 3 has 4 cells, but line 1 has 3; a decimal comma"),
        ("state,reward,done,note\n1,1,0,a\n1,1,0\n", "line 3 has 3 cells"),
        ("state,reward,done\n1,,0\n", "line 2: reward has no value"),
        ("state,reward,done\n1,NaN,0\n", "line 2: reward 'NaN' is not a number"),
        ("state,reward,done\n1,1e999,0\n", "line 2: reward: 1e999 is outside the range"),
        ("state,reward,done\n1,1,2\n", "line 2: done '2' must be true or false"),
        ('state,reward,done\n"a\nb",1,0\nc,x,0\n', "line 4: reward: 'x' is not a number"),
        ('state,reward,done\n1,1,0\n"2,1,0\n3,1,0\n', "line 3: a quotation mark is never closed"),
        ("state,reward,done\n1,1,0\n#2,1,0\n", "line 3 may be a row or a comment"),
        ("state,State,reward,done\n", "could each be state"),
        ("where,reward,done\n", "no column 'state' among 'where', .* --columns state=HEADING"),
        ("state,reward,done\n", "has no rows"),
        ("\n,,\n", "is empty"),
        (b"state,reward,done\n\xe9,1,0\n", "UTF-8 text: see line 2"),
        (b"PAR1 and no more", "not a valid Parquet file"),
    ],
    ids=range(18),
)
def test_a_bad_table_gets_its_place_and_cause(sheet_of, text, cause):
    with pytest.raises(InputError, match=cause):
        sheet_of(text).gathered(10)


def test_the_user_settles_what_is_ambiguous(sheet_of):
    text = "where;reward;done\n1;1,234;0\n"
    for decimal, reward in ((",", 1.234), (".", 1234)):
        assert sheet_of(text, renamed={"state": "where"}, decimal=decimal).gathered(1).frame.row(0)[1] == reward


def test_leading_zeros_make_a_name(sheet_of):
    assert sheet_of("s\n01\n1\n001\n", COLUMNS[:1]).gathered(3).frame["state"].to_list() == ["01", "1", "001"]


@pytest.mark.parametrize("name", ["007", "+7", "-07", " 07", '"007"'])
def test_a_padded_name_is_kept_wherever_it_first_comes(sheet_of, monkeypatch, name):
    monkeypatch.setattr(delimited, "HEAD_LINES", 2)
    for before in (1, 2, *range(20, 26)):
        labels = (
            sheet_of("s\n" + "17\n" * before + name + "\n17" * (before - 1), COLUMNS[:1]).gathered(99).frame["state"]
        )
        assert labels.to_list() == ["17"] * before + [name.strip(' "')] + ["17"] * (before - 1)


@pytest.mark.parametrize("text", ["0.10000000000000001", "9007199254740993", "1.2345678E-320", "1/3", "1e-05"])
@pytest.mark.parametrize("marks", [",.", ";,", ",,"])
def test_digits_are_kept_wherever_they_first_come(sheet_of, monkeypatch, text, marks):
    monkeypatch.setattr(delimited, "HEAD_LINES", 2)
    lines = "".join(f'0{marks[0]}"{cell.replace(".", marks[1])}"\n' for cell in ("0.5", text))
    rows = sheet_of(f"s{marks[0]}p\n{lines}", [COLUMNS[0], Column("p", "exact")]).gathered(9)
    assert exact_entries(rows.numbers("p"), np.arange(2)) == [rational("0.5"), rational(text)]
    assert rows.numbers("p").literal


def test_short_numbers_are_never_read_as_text(sheet_of, monkeypatch):
    sheet = sheet_of("s,p\n100,0.000123\n2005,-1e-05\n", [COLUMNS[0], Column("p", "exact")])
    monkeypatch.setattr(scanning, "LEAST_BYTES", 0)
    monkeypatch.delattr(pl.Series, "str")
    assert sheet.gathered(9).numbers("p").floats.tolist() == [0.000123, -1e-5]


def test_a_panic_of_polars_prints_nothing(tmp_path, monkeypatch, capfd):
    def panic(*arguments, **options):
        os.write(2, b"thread panicked")
        raise pl.exceptions.PanicException("out of range")

    monkeypatch.setattr(pl, "scan_parquet", panic)
    with pytest.raises(InputError, match="not a valid Parquet file: out of range"):
        parquet_sheet.open_parquet(tmp_path / "damaged.parquet", None)
    os.write(2, b"later")
    assert capfd.readouterr().err == "later"


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("count", [1, 3, 100])
def test_parts_hold_every_row_once(tmp_path, monkeypatch, suffix, count):
    monkeypatch.setattr(sheets, "BATCH_BYTES", 64)
    monkeypatch.setattr(parquet_sheet, "BATCH_CELLS", 64)
    frame = pl.DataFrame({"state": ["a\nb", "c"] * 10, "reward": np.arange(20.0), "done": [True] * 20})
    write_sheet(tmp_path / f"log{suffix}", frame)
    sheet = pickle.loads(pickle.dumps(open_sheet(tmp_path / f"log{suffix}", COLUMNS)))
    parts = sheet.parts(count)
    batches = [batch for part in parts for batch in sheet.batches(part)]
    assert len(parts) <= count and max(len(batch.lines) for batch in batches) <= 8
    assert pl.concat(batch.frame for batch in batches).equals(frame)
    lines = [2 + row + (row + 1) // 2 for row in range(20)] if suffix == ".csv" else list(range(1, 21))
    assert np.concatenate([batch.lines for batch in batches]).tolist() == lines


def test_names_stay_text_and_read_back(tmp_path):
    risky = ["=1+1", "+a", "-a", "@a", "\ta", "007", "1e3", "3/4", "2024-01-02", "MARCH1", "TRUE", "(1)", "#1", "NA"]
    names = [*risky, "", " a ", "'a'", "a'", 'a "b", c', "a\nb", "é", "left"]
    write_sheet(tmp_path / "names.csv", pl.DataFrame({"state": names, "=x": 1}))
    written = pl.read_csv(tmp_path / "names.csv", infer_schema=False)
    assert written.columns == ["state", "'=x"] and written["state"][-1] == "left"
    assert written["state"][: len(risky)].to_list() == [f"'{name}" for name in risky]
    assert open_sheet(tmp_path / "names.csv", COLUMNS[:1]).gathered(99).frame["state"].to_list() == names


def test_limits(sheet_of, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="more than 1 rows"):
        sheet_of(SAVED["clean"]).gathered(1)
    pl.DataFrame({"state": [1, 2]}).write_parquet(tmp_path / "long.parquet")
    monkeypatch.setattr(parquet_sheet.ParquetSheet, "batches", None)  # the head alone must refuse it
    with pytest.raises(InputError, match="more than 1 rows"):
        open_sheet(tmp_path / "long.parquet", COLUMNS[:1]).gathered(1)
    monkeypatch.setattr(sheets, "MOST_COLUMNS", 2)
    with pytest.raises(InputError, match="has 3 columns, and the limit is 2"):
        sheet_of(SAVED["clean"])
    with pytest.raises(InputError, match="has a line of more than"):
        sheet_of(b"a" * (delimited.HEAD_BYTES + delimited.LONGEST_LINE))

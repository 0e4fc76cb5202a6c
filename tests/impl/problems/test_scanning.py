"""The scanner against Python's own conversions, and against the reader of text."""

import math
import random
import struct
from decimal import Decimal

import numpy as np
import pytest

from grl_impl.problems import scanning, scanning_loop
from grl_impl.problems.number_columns import exact_entries
from grl_impl.problems.sheets import Column, open_sheet
from grl_spec.errors import InputError


def scanned(cells, kind):
    """Each cell in a column of its own, so that each is taken or left by itself. None where it is left."""
    found = scanning_loop.scanned_cells(
        ",".join(cells).encode(), len(cells), dict.fromkeys(range(len(cells)), kind), ",", "."
    )
    as_type = np.float64 if kind in ("number", "exact") else np.int64
    return [found[at].view(as_type).item() if at in found else None for at in range(len(cells))]


def doubles(seed, count):
    draw = random.Random(seed)
    anywhere = [struct.unpack("d", draw.randbytes(8))[0] for _ in range(count)]
    usual = [draw.random() * 10.0 ** draw.randint(-12, 6) for _ in range(count)]
    edges = [base**power for base in (2.0, 10.0) for power in range(-300, 170)]
    beside = [math.nextafter(edge, side) for edge in edges for side in (0, math.inf)]
    narrow = np.float32(usual).tolist()
    return [x for x in (*anywhere, *usual, *edges, *beside, *narrow) if 0 < abs(x) < 1e300]


def spellings(x):
    """Its shortest decimal and that one's neighbours, other lengths, and decimals next to a tie between doubles."""
    shortest = Decimal(repr(x))
    unit, tie = Decimal(1).scaleb(shortest.as_tuple().exponent), (Decimal(x) + Decimal(math.nextafter(x, 0))) / 2
    near = [str(shortest + step * unit) for step in (-1, 1)]
    return [repr(x), *near, *(f"{value:.{digits}e}" for value in (Decimal(x), tie) for digits in range(13, 20))]


@pytest.mark.parametrize("count", [500, pytest.param(15_000, marks=pytest.mark.slow)])
def test_a_scanned_number_is_the_nearest_double_and_an_exact_one_its_shortest_decimal(count):
    cells = [cell for x in doubles(count, count) for cell in spellings(x)]
    for cell, nearest, exact in zip(cells, scanned(cells, "number"), scanned(cells, "exact"), strict=True):
        assert nearest in (None, float(cell)), cell
        assert exact is None or Decimal(repr(exact)) == Decimal(cell), cell


def test_what_programs_write_is_scanned():
    values = (np.random.default_rng(0).normal(size=5000) * np.logspace(-200, 3, 5000)).tolist()
    assert scanned(list(map(repr, values)), "exact") == values
    assert scanned([f"{x:.18e}" for x in values], "number") == values
    spelt = ["0", "-0.0", "1E+2", "0.5000000000000000", "0.000000000000000000000025"]
    assert scanned(spelt, "exact") == [0, 0, 100, 0.5, 2.5e-23]
    assert scanned(["0", "-12", "9" * 18], "label") == [0, -12, 10**18 - 1]
    assert scanned(["TRUE", "false", "1", "0.0"], "flag") == [1, 0, 1, 0]


def test_digits_past_a_signed_integer_keep_their_value():
    cells = [f"{digits}{exponent}" for digits in (2**63 - 1, 2**63, 2**63 + 1, 10**19 - 1) for exponent in ("", "e-19")]
    assert scanned(cells, "number") == list(map(float, cells))
    assert scanned([str(2**64), f"1e{2**63}", f"0.1e-{2**63}"], "number") == [None] * 3


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("label", ["007", "+7", "-0", "-", "7.0", " 7", "9" * 19, "1" + "0" * 64, '"7"']),
        ("flag", ["2", "01", "t", "truer", "fals", "1.5", "1.00", ""]),
        ("number", ["-", ".", "1e", "1e+", "nan", "1e151", "1e-400", "1e18446744073709551617", "1" + "0" * 64, ""]),
        ("exact", ["0.10000000000000001", "9007199254740993", "0.30000000000000005", "1/3", "5e-324", "1".zfill(5000)]),
    ],
    ids=["label", "flag", "number", "exact"],
)
def test_anything_else_is_left_as_text(kind, cells):
    assert scanned(cells, kind) == [None] * len(cells)


COLUMNS = (Column("s", "label", may_be_empty=True), Column("p", "exact"), Column("r", "number"), Column("done", "flag"))
USUAL = [["0", "12", "-3"], ["0.25", "0.30000000000000004"], ["-1", "2.5e-07"], ["true", "0"], ["note", '"a, b"']]
ODD_NUMBERS = ["07", "3.0", "1.000", "1,5", "1e999", "0.10000000000000001", "1/3", "1.0", "-0", "50%", "'1"]
ODD_WORDS = ["", " ", "NA", "a", "#1", "# 1", "é", "\udce9", "TRUE", "s", "\0"]
ODD_LAYOUT = ['"1,5"', '5"', '"', '""', '"a\nb"', '"a""b"', "\r", "\n", "\n\n", "1\n,,,,"]
ODD = ODD_NUMBERS + ODD_WORDS + ODD_LAYOUT


def outcome(path):
    try:
        rows = open_sheet(path, COLUMNS).gathered(99)
    except InputError as error:
        return str(error)
    exact = exact_entries(rows.numbers("p"), np.arange(len(rows.lines)))
    return rows.frame.drop("p").rows(), exact, list(rows.lines)


@pytest.mark.parametrize("count", [150, pytest.param(2500, marks=pytest.mark.slow)])
def test_a_table_means_the_same_scanned_and_as_text(tmp_path, monkeypatch, count):
    monkeypatch.setattr(scanning, "_spent", scanning._Spent())
    monkeypatch.setattr(scanning_loop, "PIECE_BYTES", 40)
    draw, path, read = random.Random(count), tmp_path / "table.csv", 0
    for _ in range(count):
        rows = [[draw.choice(cells) for cells in USUAL] for _ in range(draw.randint(1, 6))]
        for _ in range(draw.randint(0, 2)):
            draw.choice(rows)[draw.randrange(len(USUAL))] = draw.choice(ODD)
        separator, ending = draw.choice(",,;\t"), draw.choice(["\n", "\r\n"])
        text = ending.join(map(separator.join, [["s", "p", "r", "done", "note"], *rows])) + draw.choice(["", ending])
        text = text.replace(".", ",") if separator == ";" and draw.random() < 0.5 else text
        path.write_bytes(text.encode(errors="surrogateescape"))
        outcomes = []
        for least in (0, 2**62):
            monkeypatch.setattr(scanning, "LEAST_BYTES", least)
            outcomes.append(outcome(path))
        assert outcomes[0] == outcomes[1], text
        read += not isinstance(outcomes[0], str)
    assert count / 3 < read < count


def test_small_files_are_read_as_text_until_they_add_up(monkeypatch):
    monkeypatch.setattr(scanning, "_spent", scanning._Spent())
    size = scanning.LEAST_BYTES // 4
    assert [scanning.is_worth_scanning(size, size) for _ in range(5)] == [False, False, False, True, True]

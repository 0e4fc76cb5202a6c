"""Transitions as whole columns mean exactly what their rows say."""

from collections import defaultdict
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from flint import fmpq

import grl_impl as grl
from grl_impl.numerics.rationals import Numbers, rational
from grl_impl.problems import distributions, number_columns
from grl_impl.problems.names import Names
from grl_impl.problems.number_columns import added, column_of_array, column_of_text, exact_entries
from grl_impl.problems.outcomes import ENDS, TransitionColumns
from grl_spec.errors import InputError


def text_column(texts):
    return column_of_text(pl.Series(list(map(str, texts))), "line {}".format)


def dynamics_of(rows, n_states, **keys):
    state, successor, chance, reward = zip(*rows, strict=True)
    names, positions = (Names("state", n_states), Names("action", 1)), np.array([state, [0] * len(rows), successor])
    columns = TransitionColumns(*names, *positions, text_column(chance), text_column(reward), "line {}".format)
    return grl.Problem(transitions=columns, discount=0.9, **keys).dynamics


@pytest.mark.parametrize("form", ["{:.6f}", "{:.5g}", "{!r}", "{:.17g}"])
@pytest.mark.parametrize("episodic", [False, True])
def test_duplicates_endings_and_rounding_agree_with_plain_fractions(form, episodic):
    generator, count, rows = np.random.default_rng(0), 450, []
    for state in range(count):
        for chance in generator.dirichlet(np.ones(5)).tolist():
            rows.append((state, int(generator.integers(ENDS, 4)), form.format(chance), int(generator.integers(3)) / 10))
    dynamics = dynamics_of([rows[row] for row in generator.permutation(len(rows))], count, episodic=episodic)
    for state in range(count):
        chances, paid = defaultdict(fmpq), defaultdict(fmpq)
        for _, successor, chance, reward in rows[5 * state : 5 * state + 5]:
            chances[successor % (count + 1)] += rational(chance)
            paid[successor % (count + 1)] += rational(chance) * rational(reward)
        if episodic and (total := sum(chances.values())) < 1:
            chances[count] += 1 - total
        total = sum(chances.values())
        expected = {to: chance / total for to, chance in chances.items() if chance}
        assert dynamics.outcomes(state) == (expected, {to: paid[to] / chances[to] for to in expected})
        assert dynamics.can_end[state, 0] == (count in expected)


@pytest.mark.parametrize("lengths", [(3, 4, 5, 6), (5,)], ids=["mixed", "alike"])
def test_rows_judged_in_bulk_are_those_that_the_exact_rule_accepts(lengths):
    generator, accepted = np.random.default_rng(1), 0
    table = generator.dirichlet([0.3] * 4, 600) + generator.uniform(0, 1e-5, (600, 4)) * (np.arange(600) % 2)[:, None]
    forms = [f"{{:.{digits}{kind}}}" for digits in lengths for kind in "fg"[: len(lengths)]]
    table = np.array(
        [[float(forms[i // 2 % len(forms)].format(entry)) for entry in row] for i, row in enumerate(table)]
    )
    settled = distributions._settle_short_decimals(Numbers(table), np.arange(600), 1 - table.sum(axis=1))
    for index in np.flatnonzero(table.max(axis=1) < 1):
        try:
            accepted += bool(distributions.read_distributions(Numbers(table[[index]], literal=True), str))
        except InputError:
            assert index not in settled
        else:
            assert index in settled
    assert 300 < accepted < 590


def test_a_large_table_of_doubles_makes_no_rationals(monkeypatch):
    generator, count = np.random.default_rng(2), 2000
    chances = generator.dirichlet(np.ones(3), count)
    chances[::2] = chances[::2].round(6)
    rows = [(state, (state + k) % count, chances[state, k], 0.5) for state in range(count) for k in range(3)]
    monkeypatch.setattr(Numbers, "row", None)
    moves = dynamics_of(rows, count).transitions
    assert moves.complete.all() and moves.numbers.written is None and moves.numbers.floats.nnz == 3 * count


def test_short_decimals_are_merged_and_renormalised_without_rationals(monkeypatch):
    count, outcomes = 1000, ((0, "0.333333"), (0, "0.333333"), (ENDS, "0.333333"))
    with monkeypatch.context() as patch:
        patch.setattr(Numbers, "row", None)
        patch.setattr(number_columns, "rational", None)
        dynamics = dynamics_of([(state, *outcome, 0.5) for state in range(count) for outcome in outcomes], count)
    assert dynamics.outcomes(7)[0] == {0: fmpq(2, 3), count: fmpq(1, 3)}


def test_a_handful_of_bad_rows_are_named_and_the_rest_counted():
    with pytest.raises(InputError, match=r"state 0, action 0 sums to 0.5, not 1; .*state 4, .*; and 3 more"):
        dynamics_of([(state, 0, 0.5, 0) for state in range(8)], 8)
    with pytest.raises(InputError, match=r"^line 0: the probability is -1.0, .*; line 1: .* must not be negative$"):
        dynamics_of([(0, 0, -1, 0), (0, 0, -2, 0)], 1)
    with pytest.raises(InputError, match="line 0: the next state is 7, but must be from -1 to 0"):
        dynamics_of([(0, 7, 1, 0)], 1)


def test_text_keeps_every_digit():
    texts = ["0.1", "0.10000000000000001", "1/3", "-0.0", "1e-320", "9007199254740993", "+.5", "5e-324", "3e-324"]
    assert exact_entries(text_column(texts), np.arange(len(texts))) == [
        fmpq(*Fraction(text).as_integer_ratio()) for text in texts
    ]
    assert text_column(["0.1", "0.30000000000000004", "0", "5.000000000000000000e-01", repr(1 / 3e4)]).written is None


@pytest.mark.parametrize("text", ["1e-400", "1e400", "nan", "inf", "", "one", "1/0"])
def test_text_that_is_no_usable_number_is_refused_with_its_place(text):
    with pytest.raises(InputError, match=r"^line 1: "):
        text_column(["1", text])


def test_narrow_floats_and_sums_are_exact():
    tenths = column_of_array(np.array([0.1, 0.2, 0.1], np.float32))
    total = added(tenths, text_column(["0.2", "1/3", "-0.1"]))
    assert exact_entries(total, np.arange(3)) == [fmpq(3, 10), fmpq(8, 15), 0]
    assert total.floats.tolist() == [0.3, 8 / 15, 0]


@pytest.mark.parametrize("count", [700, 3000])
def test_the_error_in_summing_a_long_row_is_no_ending(count):
    others = np.arange(1, count)
    state, successor = np.append(np.zeros(count, int), others), np.append(np.arange(count), others - 1)
    chances = Numbers(np.where(state == 0, 1 / count, 1))
    columns = TransitionColumns(Names("state", count), Names("action", 1), state, 0 * state, successor, chances)
    dynamics = grl.Problem(transitions=columns, discount=0.9, episodic=True).dynamics
    assert not dynamics.can_end.any()
    assert not dynamics.assumptions

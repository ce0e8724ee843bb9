"""Sentences and figures never claim more than the numbers show."""

import re
import shlex
import subprocess

import numpy as np
import pytest
from diagnose.planted import analyse, linear, normal_table
from documents.document_kit import program

from limereport.render.text import Amounts, command_lines, percent, score


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.001, "<1%"), (0.5, "50%"), (0.999, ">99%"), (1, "100%")]
)
def test_some_is_never_printed_as_none_or_all(share, text):
    assert percent(share) == text


def test_a_score_stays_on_its_side_of_the_limit():
    assert [score(value, 0.5) for value in (0.4996, 0.5004, 0.31)] == ["0.4996", "0.50", "0.31"]


@pytest.mark.parametrize(
    ("spread", "value", "text"),
    [
        (0.25, -0.1234, "−0.123"),
        (0.25, -1e-5, "0.000"),
        (4e4, 12345.6, "+12,346"),
        (1e-9, 2e-9, "+2e−09"),
    ],
)
def test_changes_follow_the_outputs_scale(spread, value, text):
    assert Amounts(spread).signed(value) == text


def test_outputs_keep_their_digits_their_unit_and_their_side_of_the_cut_off():
    risk, price = Amounts(0.2, is_probability=True), Amounts(8e4, "$")
    assert [risk(p) for p in (0.115, 0.0004, 0.99996)] == ["11.5%", "0.040%", "99.996%"]
    assert risk(0.24996, limit=0.25) == "24.996%"
    assert risk.resolving(0.0004).change(-0.0004, signed=True) == "−0.040\xa0points"
    assert (price(2_345_678.9), price.change(-1200, signed=True)) == ("$2,345,679", "−$1,200")


def test_a_wrapped_command_gives_the_shell_the_same_words_and_no_line_ends_it():
    words = ["it's", "W" * 200, "a b" * 60, "--redact", "$HOME", "収入" * 50, "", "--seed", "1"]
    lines = command_lines(shlex.join(["printf", "%s\\n", *words]))
    assert all(line.endswith("\\") for line in lines[:-1])
    assert len(lines) > 5
    assert not [line for line in lines if re.search(r"--\w+ \\$", line)]
    printed = subprocess.check_output([program("sh")], input="\n".join(lines), text=True)
    assert printed.splitlines() == words


def test_a_fit_that_only_the_row_informs_is_never_reliable_or_picked():
    table = normal_table(3)
    table.loc[0] = 40.0
    results = analyse(linear(3, 2, 1), table, train=table[1:], discretize=False, row=0)
    outlier = results.rows.iloc[0]
    assert (outlier["close"], outlier["local_gap"] < outlier["gap_limit"]) == ("not_checked", True)
    assert outlier["verdict"] != "reliable"
    assert np.isnan(outlier["unexplained_interactions"])
    assert 0 not in results.featured_rows

"""`--dictionary`"""

import io
import re

import pandas as pd
import pytest
from documents.document_kit import DICTIONARY, MARKERS, Page, loan_table, markdown_page

from limereport.encoding.dictionary import TERMS, blank_dictionary, read_dictionary, relabel
from limereport.errors import LimeReportError
from limereport.render.labels import Labels
from limereport.render.listing import decompress
from limereport.render.view import View
from limereport.results.rules import Condition, Rule

COLUMNS = ["inc", "dti", "reg", "bad"]
LINES = pd.read_csv(io.StringIO(DICTIONARY), dtype=str)


@pytest.mark.parametrize("name", ["report.html", "rows.html", "model_card.md"])
def test_documents_show_labels_and_never_the_columns_own_names(loans, name):
    text = (loans[1] / name).read_text("utf-8")
    words = (markdown_page if name.endswith(".md") else Page)(text).words
    for label in ("Yearly income", "Region </script>", "North <b>", "probability of “default”"):
        assert label in words
    assert name.endswith(".md") or "Cannot afford it" in words
    assert not re.search(r"\b(inc|dti|reg)\b", words)


def test_csv_files_keep_the_names_and_no_unused_line_is_stored(loans):
    assert set(loans[0].weights["feature"]) == {"inc", "dti", "reg"}
    assert not [
        path
        for path in loans[1].iterdir()
        if MARKERS["unused"].encode() in decompress(path.read_bytes())
    ]


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (
            Rule.where("inc", Condition(">", "41000"), Condition("<=", "52000.5")),
            "Yearly income > $41,000, ≤ $52,000.5",
        ),
        (Rule.where("inc", Condition("<=", "-1200")), "Yearly income ≤ −$1,200"),
        (Rule.where("dti", Condition(">", "45.5")), "Debt ratio > 45.5%"),
        (Rule.plain("dti", "missing"), "Debt ratio is missing"),
        (Rule.plain("dti", "name"), "Debt ratio"),
        (Rule.where("reg", Condition("=", "N")), "Region </script> = North <b>"),
        (Rule.where("reg", Condition("=", "1 < reg ≤ 9")), "Region </script> = 1 < reg ≤ 9"),
    ],
)
def test_a_rule_takes_the_label_and_the_unit(loans, rule, text):
    labels = Labels(loans[0].model_copy(update={"rules": [rule]}))
    assert labels.rule(rule.feature, rule.text).replace("\xa0", " ") == text


@pytest.mark.parametrize(
    ("encoding", "separator"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")]
)
def test_a_file_as_a_spreadsheet_saves_it_reads_the_same(tmp_path, encoding, separator):
    lines = LINES.replace("$", "€")
    typed = lines.rename(columns=str.title).assign(Comment="x", Column=lines["column"].str.upper())
    typed.to_csv(tmp_path / "d.csv", sep=separator, encoding=encoding, index=False)
    assert read_dictionary(tmp_path / "d.csv", COLUMNS) == read_dictionary(lines, COLUMNS)


def test_a_level_keeps_its_spelling(tmp_path):
    (path := tmp_path / "d.csv").write_text("column,value,label\nreg,02116,a\nreg,1.10,b\nreg,,c\n")
    assert [line.value for line in read_dictionary(path, COLUMNS)] == ["02116", "1.10", None]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ({"name": ["inc"], "label": ["a"]}, "has no heading 'column'"),
        ({"column": ["other"], "label": ["a"]}, "names none of the columns in use"),
        ({"column": ["(row)", "other"], "label": ["a", "b"]}, "names none of the columns in use"),
        ({"column": ["(adverse)"], "value": ["declined"], "label": ["a"]}, "word under `label`"),
        ({"column": ["inc", "INC"], "label": ["a", "b"]}, "describes 'inc' in two ways"),
    ],
)
def test_refusals(lines, message):
    with pytest.raises(LimeReportError, match=message):
        read_dictionary(pd.DataFrame(lines), COLUMNS)


def test_a_new_dictionary_brings_back_no_hidden_level(loans):
    labels = relabel(loans[0].redacted(redact="reg"), LINES).dictionary
    assert {(line.column, line.value) for line in labels if line.value} == {
        ("bad", "0"),
        ("bad", "1"),
    }


def test_a_blank_dictionary_lists_few_levels_and_changes_nothing(tmp_path):
    (path := tmp_path / "d.csv").write_text(blank_dictionary(loan_table()))
    lines = pd.read_csv(path, dtype=str)
    assert set(lines["column"]) == {*loan_table(), *TERMS}
    assert set(lines["value"].dropna()) == {"N", "S", "0", "1"}
    assert read_dictionary(path, COLUMNS) == []


def with_words(results, words):
    return View(relabel(results, pd.DataFrame({"column": words.keys(), "label": words.values()})))


@pytest.mark.parametrize(
    ("words", "name", "count"),
    [
        ({"inc": "Income"}, "Loan L-1003", "2 adverse rows"),
        ({"loan": "Policy number"}, "Policy number L-1003", "2 adverse policies"),
        ({"loan": "ID"}, "ID L-1003", "2 adverse rows"),
        ({"(ROW)": "SME", "(adverse)": "Declined"}, "SME L-1003", "2 declined SMEs"),
        ({"(row)": "person", "(rows)": "People"}, "Person L-1003", "2 adverse people"),
    ],
)
def test_rows_take_the_readers_words(loans, words, name, count):
    labels = with_words(loans[0], words).labels
    assert (labels.row_name(3), labels.count(2, labels.adverse)) == (name, count)


def test_a_row_with_a_hidden_id_has_its_number_and_the_terms_survive_redaction(loans):
    results = with_words(loans[0], {"(favorable)": "approved"}).results.redacted(redact_values=True)
    assert (Labels(results).row_name(3), Labels(results).favourable) == ("Row 3", "approved")


@pytest.mark.parametrize(
    ("words", "output"),
    [
        ({"inc": "Income"}, "probability that bad = 1"),
        ({"bad": "In arrears"}, "probability that In arrears = 1"),
        ({"(output)": "Risk of default"}, "risk of default"),
    ],
)
def test_the_output_is_named_after_the_target_or_the_dictionary(loans, words, output):
    assert with_words(loans[0], words).words("data").say("output") == output

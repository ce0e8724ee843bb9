"""Every ordinary way to save one table gives the same result."""

import gzip
import subprocess
import sys
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from limereport.errors import LimeReportError
from limereport.tables import cells
from limereport.tables.lines import row_lines
from limereport.tables.user_table import UserTable


def csv(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def grouped(table, swap):
    income = table["net income"].map("{:,.2f}".format, na_action="ignore")
    return table.assign(**{"net income": income.str.translate(str.maketrans(*swap))})


TEXT_FORMS = {
    "plain": csv,
    "semicolons": lambda t: csv(t, sep=";"),
    "tabs": lambda t: csv(t, sep="\t"),
    "pipes": lambda t: csv(t, sep="|"),
    "decimal comma": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal comma": lambda t: csv(t, decimal=","),
    "thousands commas": lambda t: csv(grouped(t, ("", ""))),
    "thousands points": lambda t: csv(grouped(t, (",.", ".,")), sep=";"),
    "thousands spaces": lambda t: csv(grouped(t, (",.", "\u00a0,")), sep=";"),
    "single quotes": lambda t: csv(t, quotechar="'"),
    "all quoted": lambda t: csv(t, quoting=1),
    "padded": lambda t: csv(t, sep=";").replace(";", " ; "),
    "windows": lambda t: csv(t, lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda t: csv(t, lineterminator="\r"),
    "utf-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "utf-16 without a mark": lambda t: csv(t).encode("utf-16-le"),
    "utf-32": lambda t: csv(t).encode("utf-32"),
    "byte-order mark": lambda t: csv(t).encode("utf-8-sig"),
    "decomposed accents": lambda t: csv(t).replace("ü", "u\u0308"),
    "title": lambda t: "Loans, 2024\n\nRows,240,,,,\n" + csv(t),
    "blank rows": lambda t: csv(t[:9]) + "\n,,,,,\n  \n" + csv(t[9:], header=False) + ",,,,,\n\n",
    "index": lambda t: csv(t, index=True),
    "trailing separator": lambda t: csv(t[:0]) + csv(t, header=False).replace("\n", ",\n"),
    "reordered": lambda t: csv(t.iloc[:, ::-1]),
    "header case": lambda t: csv(t.rename(columns=lambda name: f" {name.upper()} ")),
    "no header": lambda t: csv(t, header=False),
    "no header, target first": lambda t: csv(t.iloc[:, [5, 0, 1, 2, 3, 4]], header=False),
    "extra column": lambda t: csv(t.assign(remark="two\nlines")),
    "words for gaps": lambda t: csv(t, na_rep="n/a"),
    "floats for integers": lambda t: csv(t.astype({"age": float, "branch": float})),
}


@pytest.fixture
def table(loans):
    return pd.concat(loans, axis=1)


@pytest.fixture
def assert_read_rightly(read, pipeline, loans, table):
    def check(data, target="outcome"):
        prepared = read(pipeline, data, target=target)
        assert_allclose(prepared.predict(prepared.data), pipeline.predict_proba(loans[0]))
        reference = read(pipeline, table, target="outcome")
        assert prepared.features == reference.features
        assert_array_equal(prepared.data, reference.data)
        assert list(prepared.target) == list(loans[1])

    return check


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_forms(form, table, write, assert_read_rightly):
    assert_read_rightly(write(TEXT_FORMS[form](table)))


def test_without_a_header_the_target_goes_by_position(table, write, assert_read_rightly):
    assert_read_rightly(write(csv(table, header=False)), target=5)


def test_without_a_header_the_classes_show_the_target(write, read, refusal):
    features = pd.DataFrame({"a": [2, 5, 3, 9], "b": [0.5, 1.5, 4.0, 2.5]})
    labels = [0, 1, 0, 1]
    model = LogisticRegression().fit(features, labels)
    path = write(csv(features.assign(y=labels)[["a", "y", "b"]], header=False))
    prepared = read(model, path, path, target="y")
    assert list(prepared.target) == list(prepared.train_target) == ["0", "1", "0", "1"]
    assert_array_equal(prepared.data, features)
    assert "Took column 1 of data.csv, from 0, as the target." in prepared.notes

    two_could_be = write(csv(features.assign(a=labels[::-1], y=labels), header=False), "two.csv")
    assert "position, from 0 to 2" in refusal(model, two_could_be, target="y")


def test_without_a_header_options_take_the_models_names(loans, pipeline, write, read, refusal):
    path = write(csv(loans[0], header=False))
    assert list(read(pipeline, path, id="age").ids) == list(loans[0].age.astype(str))
    assert "takes that column as an input" in refusal(pipeline, path, target="age")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed(suffix, table, tmp_path, assert_read_rightly):
    table.to_csv(path := tmp_path / f"data.csv.{suffix}", index=False)
    assert_read_rightly(path)


def test_json_lines(table, write, assert_read_rightly):
    text = table.to_json(orient="records", lines=True)
    assert_read_rightly(write(gzip.compress(text.encode()), "data.jsonl.gz"))


def test_parquet(table, tmp_path, assert_read_rightly):
    pytest.importorskip("pyarrow")
    table.to_parquet(path := tmp_path / "data.parquet")
    assert_read_rightly(path)


def test_a_frame_whose_blank_numbers_were_read_as_text(table, assert_read_rightly):
    income = table["net income"]
    assert income.isna().any()
    assert_read_rightly(table.assign(**{"net income": income.map(repr).replace("nan", " ")}))


def test_polars(table, assert_read_rightly):
    pytest.importorskip("pyarrow")
    assert_read_rightly(pytest.importorskip("polars").from_pandas(table))


def test_excel_with_a_cover_sheet_and_a_title(table, tmp_path, assert_read_rightly):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as book:
        pd.DataFrame({"About": ["Loans"]}).to_excel(book, sheet_name="Cover")
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Loans of 2024"
    assert_read_rightly(path)


def test_excel_numbers_beside_numbers_stored_as_text(tmp_path, read):
    pytest.importorskip("openpyxl")
    pd.DataFrame({"a": [1.234, "2,5", "n/a"]}).to_excel(path := tmp_path / "data.xlsx")
    assert_array_equal(read(lambda frame: frame.a.fillna(0), path).data[:, 0], [1.234, 2.5, np.nan])


def test_two_sheets_that_fit_are_refused(table, tmp_path, pipeline, refusal):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as book:
        table[:5].to_excel(book, sheet_name="train")
        table[5:9].to_excel(book, sheet_name="test")
    assert "'train', 'test'" in refusal(pipeline, path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3\n5,6\n7,8\n", "Line 3"),
        ("a,b\n1,2\n3,4,5\n5,6\n7,8\n", "Line 3"),
        ("a,b\n" + "1,2\n" * 300 + "3\n", "Line 302"),
        ('a,w,b\n1,"x, y",2\n' + "1,z,2\n" * 300 + "3,4\n", "Line 303"),
        ('a,b\n"1,5",2\n' + "1,2\n" * 300 + "3\n", "Line 303"),
        ("a,b\n" + "1,2\n" * 300 + "3,4,5\n", "Line 302"),
        ("a,b\n" + '"1",2\n' * 300 + '3,"4\n5,6\n', "never closed"),
        ("a,a\n1,2\n3,4\n", "named 'a'"),
        ("a;b\n1,234;1\n2,500;2\n", "--decimal"),
        ("a;b\n1.234;1\n2.500;2\n", "--decimal"),
        ("a;b\n" + "1;2\n" * 300 + "1.000;2\n", "--decimal"),
        ("a;b\n1,5;1\n2.5;2\n", "mixes decimal marks"),
        ("a,b\n1,x\n2,x\n4,y\n7,Total\n", "totals"),
        ("a,b\n" + "".join(f"{i},1\n" for i in range(20)) + "about 3,1\n", "'about 3' in row 20"),
    ],
)
def test_damaged_or_ambiguous_files_get_a_message(text, message, write, refusal):
    assert message in refusal(lambda frame: frame["a"], write(text))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a;b\n1,234;1\n2,500;2\n", {"decimal": "comma"}, [1.234, 2.5]),
        ("a;b\n1,234;1\n2,500;2\n", {"decimal": "point"}, [1234, 2500]),
        ("a;b\n1.234;0,5\n2.500;2\n", {}, [1234, 2500]),
        ("a,b\n1.234,1\n2.500,2\n", {}, [1.234, 2.5]),
        ("a b\n1.5  1\n2.5  2\n", {"separator": " "}, [1.5, 2.5]),
        ("a\n1e-300\n−2.5\n1E300\n", {}, [1e-300, -2.5, 1e300]),
    ],
)
def test_numbers(text, options, expected, write, read):
    assert read(lambda frame: frame["a"], write(text), **options).data[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("Title,\na,b\n1,2\n3,4\n", ["a", "b"], 2),
        (",a\n0,5\n1,6\n", ["a"], 2),
        (",,,1\n3,4,5,6\n3,5,5,7\n", ["x0", "x1", "x2", "x3"], 3),
        (",0,1,2\n0,0.5,4,5\n1,3,5,6\n", ["0", "1", "2"], 2),
        ("0,1,2\n3,4,5\n3,5,6\n", ["x0", "x1", "x2"], 3),
    ],
)
def test_the_header_is_found_without_the_models_names(text, names, rows, write, read):
    prepared = read(lambda table: np.asarray(table)[:, -1], write(text))
    assert ([f.name for f in prepared.features], len(prepared.data)) == (names, rows)


def test_a_stated_encoding(write, read):
    path = write("a,b\n1,да\n2,нет\n".encode("cp1251"))
    assert read(lambda f: f["a"], path, encoding="cp1251").features[1].levels == ("да", "нет")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_far_down_settles_the_encoding(encoding, write, read):
    path = write(("a,b\n" + "1,plain\n" * 40_000 + "2,é\n").encode(encoding))
    prepared = read(lambda frame: frame["a"], path)
    assert prepared.features[1].levels == ("plain", "é")
    assert any("Windows-1252" in note for note in prepared.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("last", ["z", "é"])
@pytest.mark.parametrize("cell", ["x\0\0\0\0\0", "x\x01y", "\x1b[0mx"])
def test_control_characters_need_no_option(cell, last, encoding, write, read):
    path = write(("a,b\n" + f"1,{cell}\n" * 30_000 + f"2,{last}\n").encode(encoding))
    prepared = read(lambda frame: frame["a"], path)
    assert prepared.features[1].levels == (cell.strip("\0"), last)
    is_guess = (last, encoding) == ("é", "cp1252")
    assert any("Windows-1252" in note for note in prepared.notes) == is_guess


@pytest.mark.parametrize("content", [b"a,b\n1,\x81\x8d\n", bytes(range(256))])
def test_bytes_that_are_no_known_text_are_refused(content, write, refusal):
    assert "Give its --encoding" in refusal(np.ravel, write(content))


def test_limits_are_refused(write, refusal, monkeypatch):
    wide = pd.DataFrame(np.eye(2, 2001)).add_prefix("c")
    assert "limit of 2,000" in refusal(lambda frame: frame["c0"], write(csv(wide)))
    monkeypatch.setattr(cells, "MAX_ROWS", 3)
    assert "4 rows, above the limit of 3" in refusal(np.ravel, write("a\n1\n2\n3\n4\n"))


def test_row_lines(write, read):
    path = write('Title\n\na,b\n1,"two\nlines"\n\n,\n2,x\r\n3,y\n\n')
    assert read(lambda frame: frame["a"], path).data[:, 0].tolist() == [1, 2, 3]
    assert row_lines(path, ["a", "b"], 3) == [4, 8, 9]
    assert row_lines(write("1,2\n\n3,4\n", "bare.csv"), ["x0", "x1"], 2) == [1, 3]
    with pytest.raises(LimeReportError, match="does not have the 2 rows"):
        row_lines(path, ["a", "b"], 2)


def test_a_users_table_is_text_until_its_numbers_are_asked_for(write):
    table = UserTable.read(
        write("Runs\nrun;feature;weight\n01;NA;0,5\n2; größe;\n".encode("cp1252"))
    )
    assert [*table.texts("run"), *table.texts("feature")] == ["01", "2", "NA", "größe"]
    np.testing.assert_equal(table.numbers(["weight"], "")["weight"], [0.5, np.nan])


def test_importing_loads_no_heavy_library():
    heavy = {"sklearn", "scipy", "joblib", "xgboost", "lightgbm", "onnxruntime", "openpyxl"}
    code = f"import sys; import limereport.encoding.matching; assert not {heavy} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("suffix", ["feather", "dta", "sav", "xpt"])
def test_formats_of_statistical_programs(suffix, tmp_path, read):
    readstat = pytest.importorskip("pyreadstat")
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"amount": [0, 2.5, np.nan], "code": ["007", "é", "7"]})
    writers = {
        "feather": pd.DataFrame.to_feather,
        "dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
        "sav": readstat.write_sav,
        "xpt": readstat.write_xport,
    }
    writers[suffix](frame, path := tmp_path / f"data.{suffix}")
    prepared = read(lambda f: f.amount.fillna(9), path)
    pd.testing.assert_frame_equal(prepared.decode(prepared.data), frame, check_exact=True)


def test_identical_duplicate_columns(table, write, read, assert_read_rightly):
    doubled = pd.concat([table, table[["city", "age", "outcome"]]], axis=1)
    assert_read_rightly(doubled)
    assert_read_rightly(write(csv(doubled)))
    prepared = read(lambda frame: frame.a, write("a,b,a\n1,2,1\n3,4,3\n"))
    assert [feature.name for feature in prepared.features] == ["a", "b"]


def test_a_model_that_knows_a_repeated_name_as_pandas_numbers_it(write, read):
    def second(frame):
        return frame["a.1"]

    second.feature_names_in_ = ["a", "a.1"]
    prepared = read(second, write("a,a\n1,2\n3,4\n"))
    assert prepared.predict(prepared.data)[:, 0].tolist() == [2, 4]


CASES = "name,a,b\nAl,1,20\nBo,2,10\nCy,5,70\nDi,8,30\n"


@pytest.fixture(params=["csv", "xlsx"])
def save_lines(request, write, tmp_path):
    """Save comma-separated lines as they are, or as a sheet."""

    def call(text):
        if request.param == "csv":
            return write(text)
        book = pytest.importorskip("openpyxl").Workbook()
        for line in text.splitlines():
            book.active.append([float(c) if c[:1].isdigit() else c for c in line.split(",")])
        book.save(path := tmp_path / "data.xlsx")
        return path

    return call


@pytest.mark.parametrize(
    ("foot", "rows"),
    [
        ("Source: the ledger,,", 4),
        ("\nNotes:\nAmounts are in euros\n", 4),
        ("* provisional", 4),
        ("Max,3,15", 5),
        ("Average,8,60", 5),
        ("Ed,,", 5),
    ],
)
def test_footnotes_are_skipped_and_cases_kept(foot, rows, save_lines, read):
    assert len(read(lambda f: f.a.fillna(0), save_lines(CASES + foot), id="name").data) == rows


@pytest.mark.parametrize(
    "foot",
    [
        "Average,4,32.5",
        "Median,3.5,25",
        ",4,32.5",
        ",16,130",
        "Total,16,130\nShare,1,1\nSource: the ledger",
        "Prepared by finance,,",
    ],
)
def test_summary_rows_are_refused(foot, save_lines, refusal):
    assert "Remove" in refusal(lambda f: f.a.fillna(0), save_lines(CASES + foot), id="name")


def test_lines_are_found_above_a_footnote(write):
    assert row_lines(write(CASES + "\nSource: the ledger\n"), ["a", "b"], 4) == [2, 3, 4, 5]


def test_a_last_sentence_is_no_footnote(write, read):
    for text in (
        'n,t\n1,x\n2,"two lines\nNote: the second"\n',
        "t\nthis is it\nNote: so is this\n",
    ):
        assert len(read(lambda f: f.t.str.len(), write(text)).data) == 2


@pytest.fixture
def sheet_of(tmp_path):
    def call(rows, merged=(), formats=()):
        book = pytest.importorskip("openpyxl").Workbook()
        for row in rows:
            book.active.append(row)
        for span in merged:
            book.active.merge_cells(span)
        for cell, number_format in formats:
            book.active[cell].number_format = number_format
        book.save(path := tmp_path / "data.xlsx")
        return path

    return call


def test_merged_cells(sheet_of, read, refusal):
    rows = [
        ["Loans"],
        ["branch", "Money"],
        [None, "a", "b"],
        ["x", 1, 2],
        [None, 3, 4],
        ["y", 5, 6],
    ]
    merged = ["A1:C1", "A2:A3", "B2:C2", "A4:A5"]
    prepared = read(lambda f: f.a, sheet_of(rows, merged), group="branch")
    expected = {"branch": ["x", "x", "y"], "a": [1, 3, 5], "b": [2, 4, 6]}
    assert prepared.decode(prepared.data).to_dict("list") == expected
    assert "Cell C6" in refusal(lambda f: f.a, sheet_of(rows, [*merged, "B6:C6"]), group="branch")


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ("><f>A3*2</f><v>6</v>", 6),
        (' t="str"><f>""</f><v></v>', np.nan),
        (' t="e"><f>1/0</f><v>#DIV/0!</v>', np.nan),
        ("><f>A3*2</f><v></v>", None),
        ("><f>A3*2</f><v>0</v>", None),
    ],
)
def test_formulas(saved, expected, sheet_of, tmp_path, read, refusal):
    source = zipfile.ZipFile(sheet_of([["a", "b"], [1, 2], [3, 999]]))
    with source, zipfile.ZipFile(path := tmp_path / "saved.xlsx", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b' t="n"><v>999</v>', saved.encode()))
    if expected is None:
        assert "Cell B3 of saved.xlsx holds a formula" in refusal(lambda f: f.a, path)
    else:
        assert_array_equal(read(lambda f: f.a, path).data[:, 1], [2, expected])


def test_a_sheets_formats_of_dates_and_codes(sheet_of, read):
    rows = [["day", "zip"], [datetime(2024, 1, 31), 2116], [45352, 30210]]
    path = sheet_of(rows, formats=[("B2", "00000"), ("B3", "00000")])
    prepared = read(lambda f: f.day.dt.month + 10 * (f.zip == "02116"), path)
    assert prepared.predict(prepared.data)[:, 0].tolist() == [11, 3]

"""`Reasoner` and `limereport reasons`: one answer for a row, however it is asked for."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from commands.terminal_kit import run_command
from engine.engine_kit import analyze
from media.media_kit import likes_great
from reasons.reason_kit import DECISION, DICTIONARY, LOANS, fitted, loans, with_examples

from limereport import LimeReportError, LimeReportWarning, Reasoner
from limereport.spaces.replica import Replica

NEW = loans(60, seed=1)[0]


@pytest.fixture(scope="module")
def reasoner():
    return Reasoner(fitted("trees"), LOANS, dictionary=DICTIONARY, **DECISION)


def assert_same(first, second):
    pd.testing.assert_frame_equal(
        first.reset_index(drop=True), second.reset_index(drop=True), rtol=1e-5, check_dtype=False
    )


@pytest.mark.parametrize("kind", ["linear", "trees", "network"])
@pytest.mark.parametrize("options", [{}, {"scale": "log-odds"}, {"reference": "best"}])
def test_each_example_gives_its_output_and_moves_it_the_stated_way(kind, options):
    model = fitted(kind)
    reasons = Reasoner(model, LOANS, **DECISION, **options).reasons(NEW)
    assert reasons["row"].nunique() == len(NEW) and (reasons["example"] != "").mean() > 0.98
    reasons = reasons.query("example != ''")
    outputs = model.predict_proba(with_examples(NEW, reasons))[:, 1]
    assert outputs == pytest.approx(reasons["example_output"].to_numpy(), abs=1e-9)
    assert model.predict_proba(NEW)[reasons["row"], 1] == pytest.approx(
        reasons["prediction"].to_numpy()
    )
    assert ((reasons["prediction"] - outputs) * reasons["effect"] > 0).all()


def test_a_row_gets_the_same_reasons_in_any_batch_and_place(reasoner, monkeypatch):
    together = reasoner.reasons(NEW)
    alone = [reasoner.reasons(NEW.iloc[[row]]).assign(row=row) for row in range(10)]
    assert_same(pd.concat(alone), together.query("row < 10"))
    backwards = reasoner.reasons(NEW.iloc[::-1, ::-1]).eval("row = 59 - row")
    assert_same(backwards.sort_values(["row", "rank"]), together)
    monkeypatch.setattr(reasoner._set_up.finder, "rows_per_task", 7)
    assert_same(reasoner.reasons(NEW), together)


def test_the_order_of_the_reference_rows_changes_nothing(reasoner):
    shuffled = LOANS.sample(frac=1, random_state=0)
    other = Reasoner(fitted("trees"), shuffled, dictionary=DICTIONARY, seed=5, **DECISION)
    assert_same(other.reasons(NEW), reasoner.reasons(NEW))


def test_the_report_gives_the_same_reasons_and_a_notice_to_every_adverse_row(reasoner):
    options = {"train": LOANS, "dictionary": DICTIONARY, "rows": 5, "seed": 3} | DECISION
    results, expected = analyze(fitted("trees"), NEW, **options), reasoner.reasons(NEW)
    analysed = expected[expected["row"].isin(results.rows["row"])]
    assert_same(results.reasons[analysed.columns], analysed)
    adverse = np.flatnonzero(fitted("trees").predict_proba(NEW)[:, 1] >= 0.4)
    assert len(adverse) > len(results.rows) and results.notices["row"].tolist() == adverse.tolist()
    assert_same(results.notices, reasoner.notices(NEW))


def test_it_can_be_pickled_and_shared_among_threads(reasoner):
    copy, expected = pickle.loads(pickle.dumps(reasoner)), reasoner.notices(NEW)
    with ThreadPoolExecutor(4) as pool:
        for notices in pool.map(copy.notices, [NEW] * 8):
            assert_same(notices, expected)
    of_lambda = Reasoner(lambda x: x["age"] * 1.0, LOANS)
    assert set(pickle.loads(pickle.dumps(of_lambda)).reasons(NEW)["feature"]) == {"age"}


def test_a_replica_that_is_wrong_for_new_rows_changes_no_reason(reasoner, monkeypatch):
    expected, predict, changes = reasoner.reasons(NEW), Replica.predict, Replica._changes
    monkeypatch.setattr(Replica, "_changes", lambda *given: -changes(*given))
    monkeypatch.setattr(Replica, "predict", lambda *given: 1 - predict(*given))
    assert_same(reasoner.reasons(NEW), expected)


def test_new_rows_that_are_unlike_the_reference_rows_are_named(reasoner):
    with pytest.warns(LimeReportWarning, match="'home' holds 'Rent '? ?.*1 row|'boat'"):
        found = reasoner.reasons(NEW.head(3).assign(home=["own", "boat", "rent"]))
    assert_same(found.query("row == 0"), reasoner.reasons(NEW.head(1).assign(home="own")))
    with pytest.raises(LimeReportError, match="'age'"):
        reasoner.reasons(NEW.drop(columns="age"))
    with pytest.raises(LimeReportError, match=r"no rows|empty"):
        reasoner.reasons(NEW.head(0))


def test_a_model_file_that_has_changed_since_the_set_up_is_not_used(tmp_path):
    joblib.dump(fitted("linear"), tmp_path / "model.joblib")
    reasoner = Reasoner(tmp_path / "model.joblib", LOANS)
    joblib.dump(fitted("trees"), tmp_path / "model.joblib")
    with pytest.raises(LimeReportError, match=r"model\.joblib has changed"):
        reasoner.reasons(NEW.head(3).assign(home=["own", "boat", "rent"]))


def test_bad_options_get_the_usual_errors():
    with pytest.raises(LimeReportError, match="Did you mean 'threshold'"):
        Reasoner(fitted("linear"), LOANS, treshold=0.4)
    with pytest.raises(LimeReportError, match="Did you mean 'age'"):
        Reasoner(fitted("linear"), LOANS, together="agee,income")
    with pytest.raises(LimeReportError, match="adverse='above'"):
        Reasoner(fitted("linear"), LOANS).notices(NEW)
    with pytest.warns(LimeReportWarning, match="--runs does nothing"):
        Reasoner(fitted("linear"), LOANS, runs=5)


def test_arrays_are_read_by_position():
    numbers = LOANS[["income", "age"]].to_numpy(float)
    reasons = Reasoner(lambda x: np.asarray(x)[:, 1], numbers).reasons(numbers[:5])
    assert reasons["effect"].tolist() == pytest.approx(
        numbers[:5, 1] - numbers[:, 1].mean(), abs=0.2
    )


def test_a_texts_example_is_the_text_without_its_word():
    texts = pd.DataFrame({"text": ["a great little phone", "a poor phone"]})
    (reason,) = Reasoner(likes_great, texts, text="text").reasons(texts).to_dict("records")
    assert (reason["feature"], reason["example"]) == ("great", '{"text": "a  little phone"}')
    hidden = Reasoner(likes_great, texts, text="text", redact="text").reasons(texts)
    assert "great" not in hidden.to_csv() and "phone" not in hidden.to_csv()


def test_the_command_writes_what_the_reasoner_returns(reasoner, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    joblib.dump(fitted("trees"), "model.joblib")
    ids = [f"{number:04}" for number in range(len(NEW))]
    for name, table in {"new": NEW.assign(loan=ids), "old": LOANS, "words": DICTIONARY}.items():
        table.to_csv(f"{name}.csv", index=False)
    options = "--train old.csv --dictionary words.csv --id loan --threshold 0.4 --adverse above"
    code, out, _ = run_command(capsys, "reasons", "model.joblib", "new.csv", *options.split())
    notices = pd.read_csv("limereport-reasons/notices.csv", dtype={"loan": str}).fillna("")
    assert code == 0 and f"{len(notices)} adverse rows get a notice" in out
    assert notices.pop("loan").tolist() == [ids[row] for row in notices["row"]]
    assert_same(notices, reasoner.notices(NEW))
    written = pd.read_csv("limereport-reasons/reasons.csv")
    columns = ["row", "feature", "effect", "code", "example_output"]
    assert_same(written[columns], reasoner.reasons(NEW)[columns])

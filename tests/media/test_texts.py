import numpy as np
import pandas as pd
import pytest
from lime.lime_text import IndexedString
from media.media_kit import Recording, likes_great, reviews, space_of, stored_text, text_model
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import limereport
from limereport.encoding.media import read_column
from limereport.errors import LimeReportError
from limereport.options.settings import Settings
from limereport.spaces.text import Passage

SMALL = {"text": "text", "rows": 8, "runs": 3, "samples": 300}


@pytest.fixture(scope="module")
def frame():
    return reviews()


@pytest.fixture(scope="module")
def model(frame):
    return text_model(frame)


@pytest.fixture(scope="module")
def results(model, frame):
    return limereport.analyze(model, frame, text="text", target="label", rows=12)


def analyze_texts(model, texts, **options):
    return limereport.analyze(model, pd.DataFrame({"text": texts}), text="text", **options)


def test_a_giveaway_word_is_found_stable_and_picked(results, frame):
    spam = results.rows["row"][results.rows["actual"] == "spam"]
    first = results.weights.groupby("row").first().loc[spam]
    assert len(first) > 2
    assert set(first["feature"]) == {"giveaway"}
    assert set(first["status"]) == {"size"}
    assert set(first["agreement"]) == {"agrees"}
    assert (first["mean"] > 0.3).all()
    assert set(spam) & set(results.featured_rows)


def test_a_card_holds_its_whole_passage_with_the_word_marked(results, frame):
    row = next(row for row in results.pictures if frame["label"][row] == "spam")
    passage = results.pictures[row].passage
    assert "".join(span.text for span in passage) == frame["text"][row]
    assert {span.mark for span in passage if span.text == "giveaway"} == {"raises"}


def test_a_long_passage_is_cut_around_its_marked_words():
    long = "so so " * 2000 + "great " + "so so " * 2000
    passage = analyze_texts(likes_great, [long, "poor"], samples=50, row=0).pictures[0].passage
    assert [span.text for span in passage if span.mark] == ["great"]
    assert passage[0].text == passage[-1].text == " […] "
    assert 1000 < sum(len(span.text) for span in passage) < 1300


@pytest.mark.parametrize("engine", ["batched", "lime"])
def test_very_short_texts_get_their_true_effects(engine):
    texts = ["great", "great phone", "a great phone", "poor"]
    weights = analyze_texts(likes_great, texts, engine=engine, runs=3).weights
    expected = np.where(weights["feature"] == "great", 0.8, 0)
    assert weights["mean"].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert list(weights["row"][weights["status"] != "none"]) == [0, 1, 2]


@pytest.mark.parametrize("engine", ["batched", "lime"])
def test_texts_without_words_have_no_signal(engine, tmp_path):
    texts = ["", " ?!… ", None, "a great little phone"]
    results = analyze_texts(likes_great, texts, engine=engine, runs=3, samples=200, row=[0, 1, 2])
    assert list(results.rows["verdict"] == "no_signal") == [True, True, True, False]
    assert list(results.rows["basis"]) == ["none"] * 3 + ["tested"]
    assert "The text has no words." in stored_text(results, tmp_path)


def test_only_empty_texts_can_be_analysed(tmp_path):
    results = analyze_texts(likes_great, ["", "great"], rows=0, row=0)
    assert "nothing to explain" in stored_text(results, tmp_path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我喜欢iPhone。", "我 喜 欢 iPhone"),
        ("コーヒーがとても好き", "コーヒー がとても 好 き"),
        ("ดีมาก", "ดี ม า ก"),
        ("I didn't, she wouldn’t've", "I didn't she wouldn’t've"),
        ("'Great' dogs' toys, 5'10, 1990's м'яч", "Great dogs toys 5 10 1990's м'яч"),
        ("said'好'", "said 好"),
        ("बहुत अच्छा", "बहुत अच्छा"),
        ("cafe\u0301 ❤\ufe0f 좋아요", "cafe\u0301 좋아요"),
    ],
)
def test_scripts_are_split_sensibly(text, words):
    passage = Passage.of(text)
    assert list(passage.words) == words.split()
    assert passage.text == text


@pytest.mark.parametrize("engine", ["batched", "lime"])
def test_a_contraction_is_weighed_as_one_word(engine):
    def liking(texts):
        return [0.1 if "didn't" in text or "won’t" in text else 0.9 for text in texts]

    texts = ["it didn't work", "I won’t return", "fine"]
    weights = analyze_texts(liking, texts, engine=engine, runs=3, samples=200).weights
    first = weights.groupby("row").first()[:2]
    assert list(first["feature"]) == ["didn't", "won’t"]
    assert first["mean"].to_numpy() == pytest.approx(-0.8, abs=1e-3)


def test_words_are_removed_as_lime_removes_them():
    text = " It is 'good', GOOD & good_ish:\n3½ naïve good! "
    ours, theirs = Passage.of(text), IndexedString(text)
    assert list(ours.names) == sorted(theirs.inverse_vocab)
    for kept in np.random.default_rng(0).random((30, len(ours.names))) < 0.5:
        removed = [theirs.inverse_vocab.index(word) for word in np.array(ours.names)[~kept]]
        assert ours.altered(kept[None]) == [theirs.inverse_removing(removed)]


def test_the_model_gets_a_file_s_texts_untouched(tmp_path):
    texts = ['A great "clip', "  NA ", "007", 'cafe\u0301, it said "no", great', "null", "so, so"]
    path = tmp_path / "sentences.txt"
    path.write_text("".join(f"{text}\t{i % 2}\n" for i, text in enumerate(texts)), "utf-8")

    def length(batch):
        return [len(text) for text in batch]

    results = limereport.analyze(length, path, text=0, target=1, samples=50)
    assert list(results.rows["prediction"]) == length(texts)


def test_sentences_are_read_alone_or_beside_labels_without_a_header(frame, tmp_path):
    texts = frame["text"].mask(frame.index % 3 == 1, frame["text"].str.replace(" ", ", ", n=1))
    texts.to_csv(tmp_path / "alone.csv", index=False)
    frame.assign(text=texts).to_csv(tmp_path / "bare.tsv", sep="\t", header=False, index=False)
    for name, column in (("alone.csv", "text"), ("bare.tsv", 0)):
        _, cells = read_column("text", tmp_path / name, None, Settings.parse({"text": column}))
        assert cells == list(texts)


def in_series(texts):
    return texts.str.count("giveaway") + 0.0


def in_frame(frame):
    return frame["text"].str.count("giveaway") * frame["stars"]


@pytest.mark.parametrize(("function", "effect"), [(in_series, 1), (in_frame, 4)])
def test_a_function_may_take_a_series_or_the_frame(function, effect, frame):
    data = frame.assign(stars=[4, 2, 3] * 40)
    weights = limereport.analyze(function, data, **SMALL | {"rows": 0, "row": 0}).weights
    assert weights["feature"][0] == "giveaway"
    assert weights["shap"][0] == pytest.approx(effect)


def test_a_pipeline_s_other_columns_keep_the_row_s_values(frame, tmp_path):
    data = frame.assign(shop=["a", "b", "a", "b", "c"] * 24, stars=np.arange(120) % 4)
    columns = make_column_transformer(
        (TfidfVectorizer(), "text"), (OneHotEncoder(), ["shop"]), remainder="passthrough"
    )
    inputs = data[["stars", "text", "shop"]]
    model = make_pipeline(columns, LogisticRegression()).fit(inputs, data["label"])
    data.to_csv(tmp_path / "data.csv", index=False)
    rows = limereport.analyze(model, tmp_path / "data.csv", target="label", **SMALL).rows
    own = inputs.iloc[rows["row"]]
    assert rows["prediction"].to_numpy() == pytest.approx(model.predict_proba(own)[:, 1])
    emptied = model.predict_proba(own.assign(text=""))[:, 1]
    assert rows["shap_baseline"].to_numpy() == pytest.approx(emptied)

    with pytest.raises(LimeReportError, match="does not read that column"):
        limereport.analyze(model, data, text="label")


def test_train_gives_the_gap_its_scale():
    with pytest.raises(LimeReportError, match="no scale"):
        analyze_texts(likes_great, ["a great phone"])
    train = pd.DataFrame({"text": ["great", "poor"]})
    rows = analyze_texts(likes_great, ["a great phone"], train=train).rows
    assert rows["output_spread"][0] == pytest.approx(0.4)


def test_long_texts_come_in_small_batches():
    model = Recording(likes_great)
    long = " ".join(f"word{number}" for number in range(500))
    with space_of(model, pd.DataFrame({"text": [long, "great"]}), text="text") as space:
        space.neighbourhood(np.random.default_rng(0), 200, 0)
    assert max(sum(map(len, batch)) for batch in model.batches) <= 128_000


def test_redaction_hides_passages_and_then_words(model, frame, results, tmp_path):
    assert "<mark" in stored_text(results, tmp_path / "open")
    values = limereport.analyze(model, frame, redact_values=True, **SMALL)
    assert not values.pictures
    assert "giveaway" in set(values.weights["rule"])

    words = limereport.analyze(model, frame, redact="text", **SMALL)
    assert "giveaway" not in stored_text(words, tmp_path / "hidden")
    assert words.weights["rule"].str.fullmatch(r"word \d+").all()
    assert list(words.weights["mean"]) == list(values.weights["mean"])


def test_markup_in_a_passage_stays_text(tmp_path):
    results = analyze_texts(likes_great, ["<script>x</script> great ", "poor"], samples=50)
    stored_text(results, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "txt"}, "Did you mean 'text'"),
        ({"text": "text", "id": "text"}, "name the same column"),
    ],
)
def test_wrong_columns_are_refused(options, message, model, frame):
    with pytest.raises(LimeReportError, match=message):
        limereport.analyze(model, frame, **options)


def test_too_many_words_are_refused():
    with pytest.raises(LimeReportError, match="2,001 different words"):
        analyze_texts(likes_great, [" ".join(map(str, range(2001))), "great"])


def test_a_model_of_numbers_is_told_what_it_would_get(frame):
    model = LogisticRegression().fit([[0], [1]], [0, 1])
    with pytest.raises(LimeReportError, match="a list of strings"):
        limereport.analyze(model, frame, text="text")

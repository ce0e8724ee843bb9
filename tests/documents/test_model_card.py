import os
import re
from urllib.parse import unquote

import pytest
from documents.document_kit import markdown_page
from engine.engine_kit import analyze, normal_table
from PIL import Image

from limereport.errors import LimeReportError
from limereport.output.model_card import END, START, open_card

BLOCK = f"{START}\n\nOURS\n\n{END}\n"


def hub_card():
    pytest.importorskip("huggingface_hub")
    from huggingface_hub import ModelCard, ModelCardData

    return str(ModelCard.from_template(ModelCardData(license="mit"), model_id="A model"))


def skops_card():
    pytest.importorskip("skops")
    from sklearn.linear_model import Ridge
    from skops.card import Card

    return Card(Ridge()).render()


@pytest.mark.parametrize(("make", "level"), [(hub_card, "###"), (skops_card, "##")])
def test_a_rerun_replaces_the_section_and_nothing_else(report, tmp_path, make, level):
    card, original = tmp_path / "README.md", make()
    card.write_bytes(original.encode())
    outsides = []
    for title in ("First", "Second"):
        report.write(tmp_path / "out", format="md", sections="summary", card=card, title=title)
        before, inside, after = re.split(f"{START}|{END}", card.read_bytes().decode())
        assert inside.startswith(f"\n\n{level} {title}\n")
        outsides.append((before, after))
    assert outsides[0] == outsides[1]
    assert "Model Examination" in re.findall(r"(?m)^#+ .*", before)[-1]
    if "Model Examination" in original:
        assert before + after.removeprefix("\n\n") == original
    else:
        assert before.startswith(original)


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        ("", f"## Model Examination\n\n{BLOCK}"),
        ("# A\ntext", f"# A\ntext\n\n## Model Examination\n\n{BLOCK}"),
        ("\ufeff# Model examination\n# B", f"\ufeff# Model examination\n\n{BLOCK}\n# B"),
        (
            "Model Examination\n---\n### Mine\n\n## B\n",
            f"Model Examination\n---\n### Mine\n\n{BLOCK}\n## B\n",
        ),
        (
            "## Model Examination\r\n\r\n## B\r\n",
            f"## Model Examination\n\n{BLOCK}\n## B\n".replace("\n", "\r\n"),
        ),
        (
            "---\n# Model Examination\na: 1\n---\n\n",
            f"---\n# Model Examination\na: 1\n---\n\n## Model Examination\n\n{BLOCK}",
        ),
        (
            f"```\n# Model Examination\n{START}\n```\n\n",
            f"```\n# Model Examination\n{START}\n```\n\n## Model Examination\n\n{BLOCK}",
        ),
        (f"a\u2028b  \n{START}\nold\n{END}\n\tz", f"a\u2028b  \n{BLOCK}\tz"),
    ],
)
def test_where_the_section_goes(tmp_path, card, expected):
    path = tmp_path / "README.md"
    for content in (card, expected):
        path.write_bytes(content.encode())
        assert open_card(path).filled("OURS\n") == expected.encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{START}\nmine".encode(), "Cannot place"),
        (f"{END}\n{START}\n".encode(), "Cannot place"),
        ((BLOCK * 2).encode(), "Cannot place"),
        (b"```\nnever closed\n", "Cannot place"),
        ("é".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_card_that_could_be_harmed_is_refused(tmp_path, content, message):
    (path := tmp_path / "README.md").write_bytes(content)
    with pytest.raises(LimeReportError, match=message):
        open_card(path)


@pytest.mark.parametrize("name", ["README", "model_card"])
def test_charts_are_linked_png_files_with_a_description(written, name):
    page = markdown_page((written / f"{name}.md").read_text())
    assert sorted(page.values("src")) == sorted(p.name for p in written.glob(f"{name}.*.png"))
    assert {Image.open(written / link).format for link in page.values("src")} == {"PNG"}
    assert all(page.values("alt"))


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_linked_card_stays_linked_and_gets_its_charts(report, tmp_path):
    (real := tmp_path / "real.md").write_text("# A\n")
    (card := tmp_path / "my card (1).md").symlink_to(real)
    report.write(tmp_path / "out", format="fragment", sections="drivers", card=card)
    link, *_ = markdown_page(real.read_text()).values("src")
    assert card.is_symlink()
    assert (tmp_path / unquote(link)).is_file()


def test_a_card_tells_of_no_row_even_one_that_was_asked_for(tmp_path):
    frame = normal_table(60, 2).assign(name=[f"zq{number}x" for number in range(60)])
    frame["a"] = 864000 + 10 * frame.index
    options = {"id": "name", "row": 7, "rows": "all", "shap_rows": "all", "adverse": "above"}
    results = analyze(lambda x: x["a"] / 100 + x["b"], frame, threshold=8644, **options)
    results.write(tmp_path, format="md")
    text = (tmp_path / "model_card.md").read_text("utf-8")
    assert "What drives the model" in text
    assert not re.search(r"zq\d+x|864,?070|[Rr]ow 7\b", text)

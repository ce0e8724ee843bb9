"""An audit of served reasons is titled for what it audits, and never speaks of our own LIME."""

import pandas as pd
import pytest
from documents.document_kit import Page, markdown_page
from external.served_kit import DATA, DICTIONARY, EFFECTS, audit, log_of, risk, terms
from limereport.cli.conclusion import show_conclusion

from limereport.render.view import View

CODES = pd.DataFrame({"case": DATA["case"], "reason_1": "Credit record", "reason_2": "Age"})
AUDITS = {
    "weights": lambda: audit(log_of(EFFECTS.assign(shoe=DATA["shoe"])), rows=30),
    "codes": lambda: audit(CODES, risk, dictionary=DICTIONARY, adverse="above", rows=30),
    "function": lambda: audit(
        lambda row: (terms(row) - terms(DATA).mean()).iloc[0], rows=5, runs=3
    ),
}


@pytest.mark.parametrize("form", AUDITS)
def test_every_document_gives_the_audits_answer(form, capsys):
    results = AUDITS[form]()
    view, rows = View(results), results.rows
    show_conclusion(results)
    texts = [
        Page(view.render("report.html.j2")).words,
        markdown_page(view.render("model_card.md.j2", "text", link=id, level=2)).words,
        " ".join(capsys.readouterr().out.split()),
    ]
    counted = rows[rows["adverse"] if form == "codes" else rows["sampled"]]
    holds, total = (counted["served"] == "holds").sum(), len(counted)
    share = f"{holds} of {total}" if total < 30 else f"{holds / total:.0%} of"
    for text in texts:
        assert f"The served reasons all hold for {share}" in text
    listing = Page(view.render("rows.html.j2", "rows"))
    analysed = view.listing.columns(view.amount)["analysed"]
    assert [row["verdict"] for row in analysed.values()] == list(rows["served"])
    assert not [text for text in [*texts, listing.words] if "LIME" in text]


def test_a_card_names_the_served_reason_that_does_nothing():
    results = AUDITS["weights"]()
    row = results.served_reasons.query("result == 'inert'")["row"].iloc[0]
    assert "“shoe” was served, but does not move the output" in View(results).card(row).sentence

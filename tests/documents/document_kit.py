"""What the tests of documents share."""

import hashlib
import os
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from pypdf import PdfReader
from scipy.special import expit

from limereport.render.listing import decompress

LONG = "W" * 200
SHORT = ["<script>x()</script>", "=1+1", "$a$", "[red]", "a|b", "الدخل", "收入"]
AWKWARD = [*SHORT, LONG]
MARKERS = {
    "folder": "zqfolder",
    "unused": "zqunused",
    "category": "zqclinic",
    "number": "864213579",
}
EPOCH = "1700000000"
SETTINGS = {
    "target": "label",
    "id": "name",
    "group": "=1+1",
    "redact": ["clinic", "salary"],
    "rows": 24,
    "runs": 3,
    "samples": 400,
    "shap_rows": 8,
    "picks": 3,
    "jobs": 1,
}
LETTERHEAD = {
    "title": " ".join(SHORT),
    "model_name": LONG,
    "owner": SHORT[0],
    "confidentiality": "Internal",
    "sign_off": ["Validator", LONG],
}
ALL_FORMATS = "html,pdf,rows,md,fragment"
DICTIONARY = """\
column,value,label,unit,reason
bad,1,default,,
bad,0,repaid,,
inc,,Yearly income,$,Cannot afford it
dti,,Debt ratio,%,Cannot afford it
reg,,Region </script>,,
reg,N,North <b>,,
notes,,zqunused,,
"""
SVG_LOGO = f"""\
<!-- {MARKERS["folder"]} -->
<svg xmlns="http://www.w3.org/2000/svg" xmlns:editor="urn:editor" viewBox="0 0 12 4"
     editor:export="/{MARKERS["folder"]}/logo.png" onload="x()">
  <title>{MARKERS["folder"]}</title><metadata>{MARKERS["folder"]}</metadata><script>x()</script>
  <style>/* {MARKERS["folder"]} */ rect {{ fill: url(#shade) }}</style>
  <linearGradient id="shade"><stop stop-color="teal"/></linearGradient>
  <a href="{MARKERS["folder"]}.html"><rect id="{MARKERS["folder"]}" width="12" height="4"/></a>
</svg>
"""


def needed(found, what):
    """Without an outside program a test skips, but never in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")
    return found


def program(name):
    return needed(shutil.which(name), name)


def digest(content):
    """On a failure, pytest would take minutes to compare whole files."""
    return hashlib.sha256(content).hexdigest()


def snapshot(folder):
    return {path.name: digest(path.read_bytes()) for path in folder.iterdir()}


def pdf_text(path):
    return "\n".join(page.extract_text() for page in PdfReader(path).pages)


class Page(HTMLParser):
    """The elements of some HTML, and the text that a reader sees."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(decompress(html.encode()).decode())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self.text += data

    @property
    def words(self):
        return " ".join(self.text.split())

    @property
    def tags(self):
        return {tag for tag, _ in self.elements}

    def values(self, attribute):
        return [own[attribute] for _, own in self.elements if attribute in own]


def markdown_page(text):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(text))


def loan_table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "inc": random.normal(50_000, 12_000, 200).round(),
            "dti": random.uniform(0, 60, 200).round(1),
            "reg": random.choice(["N", "S"], 200),
        }
    )
    bad = (random.random(200) < loan_risk(table)[:, 1]).astype(int)
    return table.assign(bad=bad, loan=[f"L-{1000 + row}" for row in table.index])


def loan_risk(table):
    risk = expit(table["dti"] / 15 - table["inc"] / 15_000 + (table["reg"] == "N"))
    return np.column_stack([1 - risk, risk])

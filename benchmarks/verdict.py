"""Does page one's verdict on LIME follow the truth, and does its advice work in stock lime?

    python benchmarks/verdict.py [CASE ...] [--rows N]

The highest quarter of each model's outputs is taken as adverse. For a sample of those rows, our
figures stand beside an audit of the lime package's own explanations, and beside how far lime's
reasons really move the output. The advice is then run as the report prints it, and audited too.
"""

import argparse
import html
import re
import tempfile
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from cases import COMPLETE, load_case
from stock import Stock

import limereport
from limereport.results.tables import QUESTIONS

# The best possible reasons are sought among lime's and this many that are strongest alone.
CANDIDATES = 7
REFERENCE_ROWS = 48


def printed_code(results):
    """Return the Python that the report gives for its recommendation."""
    with tempfile.TemporaryDirectory() as folder:
        results.write(folder, format="html", sections="diagnosis")
        page = Path(folder, "report.html").read_text("utf-8")
    return html.unescape(re.search(r">(from lime\.lime_tabular[^<]*)</code>", page)[1])


def run_code(code, stock, row):
    """Run printed code on a frame of one row, and return the names that it leaves."""
    names = stock.lime_arguments() | {"row": stock.code(row)[0], "predict_fn": stock.predict}
    exec(code, names)
    return names


def audit(model, rows, explain, /, **options):
    """Return the results of auditing one explanation for each row, and those explanations."""

    @cache
    def of_row(number):
        return explain(rows.iloc[[number]])

    def explainer(row):
        return of_row(row.index[0])

    options |= {"explanations": explainer, "runs": 3, "quick": True}
    return limereport.analyze(model, rows, **options), list(map(of_row, range(len(rows))))


def shares(rates):
    """Return the share of the rows that pass each of the four questions."""
    return np.array([getattr(rates, question).share for question in QUESTIONS])


def reasons_of(explanation, most=4):
    """Return the columns that a team would cite: the largest weights that raise the output."""
    raising = sorted(explanation.as_map()[1], key=lambda pair: -pair[1])[:most]
    return [column for column, weight in raising if weight >= 0.1 * raising[0][1] > 0]


def true_move(stock, rows, explanations):
    """Return how far lime's reasons lower the output, as a share of the most that as many can.

    Reasons are replaced together, with the values of real rows. Only the model itself is used.
    """
    rng, width = np.random.default_rng(0), stock.values.shape[1]
    moved, possible = 0, 0
    for row, explanation in zip(stock.code(rows), explanations, strict=True):
        references = stock.values[rng.choice(len(stock.values), REFERENCE_ROWS)]

        def outputs_without(sets, row=row, references=references):
            replaced = np.array([np.isin(np.arange(width), columns) for columns in sets])
            inputs = np.where(replaced[:, None], references, row).reshape(-1, width)
            return stock.output(inputs).reshape(len(sets), -1).mean(axis=1)

        cited = reasons_of(explanation)
        strongest = outputs_without(np.arange(width)[:, None]).argsort()[:CANDIDATES]
        rivals = combinations({*strongest, *cited}, len(cited))
        as_it_is, *others = outputs_without([[], cited, *rivals])
        moved, possible = moved + as_it_is - others[0], possible + as_it_is - min(others)
    return moved / possible


def measure(model, table, count):
    """Return one model's figures, on `count` of its adverse rows."""
    stock = Stock(model, table)
    outputs = stock.output(stock.values)
    threshold = float(np.quantile(outputs, 0.75))
    rows = table[outputs > threshold].sample(frac=1, random_state=0).head(count)
    options = {"train": table, "threshold": threshold, "adverse": "above", "rows": "all"}
    ours = limereport.analyze(model, rows, **options)
    explainer = stock.lime_explainer()

    def explain(row):
        return explainer.explain_instance(stock.code(row)[0], stock.predict)

    audited, explanations = audit(model, rows, explain, **options)
    figures = {
        "Ours": shares(ours.rates),
        "Stock lime": shares(audited.rates),
        "First two": (ours.rows[list(QUESTIONS[:2])] == "passed").all(axis=1).mean(),
        "True move": true_move(stock, rows, explanations),
    }
    if advice := ours.diagnosis.recommended:
        code, scale = printed_code(ours), advice.changes.get("scale", "probability")
        followed, _ = audit(
            model,
            rows,
            lambda row: run_code(code, stock, row)["explanation"],
            **options | {"scale": scale},
        )
        figures |= {
            "Advice": f"`{advice.name}`" + ", exact" * advice.is_exact,
            "Promised": np.array([rate.share for rate in advice.answers.values()]),
            "Followed": shares(followed.rates),
        }
    return figures


def as_cell(value):
    return value if isinstance(value, str) else ", ".join(f"{100 * v:.0f}" for v in np.ravel(value))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(COMPLETE))
    parser.add_argument("--rows", type=int, default=200)
    asked = parser.parse_args()
    columns = ["Ours", "Stock lime", "First two", "True move", "Advice", "Promised", "Followed"]
    print(f"| Model | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    lines = []
    for name in asked.cases:
        lines.append(measure(*load_case(name)[:2], asked.rows))
        cells = [as_cell(lines[-1].get(column, "–")) for column in columns]
        print(f"| {COMPLETE[name].title} | {' | '.join(cells)} |", flush=True)
    found = pd.DataFrame(lines)
    correlation = found["First two"].corr(found["True move"], method="spearman")
    print(f"\nRank correlation of the first two questions with the true move: {correlation:.2f}")

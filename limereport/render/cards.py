"""One row's card: its checks and weights. Its sentences are in templates/words/card.html.j2."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from limereport.render.environment import Words
from limereport.render.text import clip, clip_rule, is_known
from limereport.results.pictures import Picture
from limereport.results.results import Results
from limereport.results.tables import KERNEL_CHANGE, Table

Values = dict[str, Any]
_USUAL_LINES, _MOST_LINES = 6, 20


def _record(table: Table, position: int) -> Values:
    """One line of a table. A column that does not apply is None."""
    return {name: None if column is None else column[position] for name, column in table}


def row_record(results: Results, row: int) -> Values:
    return _record(results.row_table, int(np.searchsorted(results.row_table.row, row)))


def weight_records(results: Results, row: int) -> list[Values]:
    table = results.weight_table
    return [_record(table, int(position)) for position in np.flatnonzero(table.row == row)]


@dataclass(frozen=True)
class Card:
    row: int
    facts: Values  # its line of rows.csv
    lines: list[Values]  # of weights.csv, with the ends of each bar as shares of its width
    picture: Picture | None
    words: Words

    @property
    def verdict(self) -> str:
        return str(self.facts["verdict"])

    @property
    def has_shap(self) -> bool:
        return any(is_known(line["shap"]) for line in self.lines)

    @property
    def depends_on_kernel(self) -> bool:
        return bool((self.facts["kernel_change"] or 0) >= KERNEL_CHANGE)

    @property
    def doubts(self) -> dict[tuple[str, str, str], list[Values]]:
        """The lines of which the same is true, so that one sentence can name them all."""
        groups: dict[tuple[str, str, str], list[Values]] = {}
        for line in self.lines:
            if line["main"] and not line["supported"]:
                doubt = "unsupported", "", ""
            elif line["agreement"] == "opposite" and line["disagreement_cause"]:
                doubt = "conflict", line["disagreement_cause"], line["direct_supports"]
            elif line["direct_test"] == "opposite":
                doubt = "refuted", "", ""
            else:
                continue
            groups.setdefault(doubt, []).append(line)
        return groups

    @property
    def name(self) -> str:
        return self.words.say("name", self)

    @property
    def prediction(self) -> str:
        return self.words.say("prediction", self)

    @property
    def sentence(self) -> str:
        return self.words.say("sentence", self)

    @property
    def notes(self) -> list[str]:
        return self.words.say_each("notes", self)


def build_card(results: Results, number: int, words: Words) -> Card:
    row, weights = row_record(results, number), weight_records(results, number)
    # A pick is credited with all the weights that a surrogate keeps, so its card shows them.
    room = min(results.settings.top, _MOST_LINES) if is_known(row["pick_rank"]) else _USUAL_LINES
    lines = [
        w
        for rank, w in enumerate(weights)
        if w["main"] or w["agreement"] or (rank < room and not w["negligible"])
    ]
    lines.sort(key=lambda weight: (not weight["confirmed"], -weight["mean_abs"]))
    reach = 2 * max((max(-w["low"], w["high"]) for w in lines), default=0) or 1
    for line in lines:
        # A rule such as "job = skilled" gives the value already.
        stated = line["rule"].endswith((f"= {line['value']}", " is missing"))
        line["value"] = "" if stated else clip(line["value"], 24)
        if not line["mean_abs"]:
            line["contribution"] = None
        line["rule"] = clip_rule(line["rule"], line["feature"])
        line["opposed"] = "opposite" in (line["agreement"], line["direct_test"])
        line["shap_size"] = abs(line["shap"])
        line["bar"] = {end: 0.5 + line[end] / reach for end in ("mean", "low", "high")}
    return Card(number, row, lines, results.pictures.get(number), words)

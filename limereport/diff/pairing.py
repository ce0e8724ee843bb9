"""Lines up the rows and weights of two analyses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from limereport.arrays import Ints, Texts
from limereport.results.record import HIDDEN
from limereport.results.results import Results

_COLUMNS = ("mean", "mean_abs", "std", "top_k_share", "main", "negligible", "value")


@dataclass(frozen=True)
class Pairing:
    features: Texts
    old: pd.DataFrame  # weights, by `line` of the row table and `code` of the feature
    new: pd.DataFrame
    old_lines: Ints  # of the rows in common, pair by pair
    new_lines: Ints

    def side_by_side(self, how: Literal["inner", "outer"] = "outer") -> pd.DataFrame:
        """A line for each `pair` and `code`, with `_old` and `_new` columns."""
        old, new = (
            weights.assign(pair=pd.Index(lines).get_indexer(pd.Index(weights["line"])))
            for weights, lines in ((self.old, self.old_lines), (self.new, self.new_lines))
        )
        return pd.merge(
            old[old["pair"] >= 0],
            new[new["pair"] >= 0],
            how=how,
            on=["pair", "code"],
            suffixes=("_old", "_new"),
        )

    def keeping(self, pairs: Ints) -> "Pairing":
        lines = self.old_lines[pairs], self.new_lines[pairs]
        return Pairing(self.features, self.old, self.new, *lines)


def same_file(old: Results, new: Results, role: str) -> bool:
    return old.provenance.sha256.get(role) == new.provenance.sha256.get(role)


def pair_up(old: Results, new: Results) -> Pairing:
    """By position in one file. In two files by ID or position, where the values bear it out."""
    codes, features = pd.factorize(np.append(old.weight_table.feature, new.weight_table.feature))
    weights = map(_weights, (old, new), np.split(codes, [len(old.weight_table.row)]))
    keys = [pd.Index(results.row_table.row) for results in (old, new)]
    if not same_file(old, new, "data") and all(map(_has_ids, (old, new))):
        keys = [pd.Index(results.rows["id"]) for results in (old, new)]
    found = keys[1].get_indexer(keys[0])
    pairing = Pairing(
        features, next(weights), next(weights), np.flatnonzero(found >= 0), found[found >= 0]
    )
    return pairing if same_file(old, new, "data") else _borne_out(pairing)


def _has_ids(results: Results) -> bool:
    return results.row_table.id is not None and results.rows["id"].is_unique


def _weights(results: Results, codes: Ints) -> pd.DataFrame:
    table = results.weight_table
    lines = pd.Index(results.row_table.row).get_indexer(pd.Index(table.row))
    columns = {name: getattr(table, name) for name in _COLUMNS}
    # Hidden features can share a name, and only a row's first can be told from the others.
    return pd.DataFrame(columns | {"line": lines, "code": codes}).drop_duplicates(["line", "code"])


def _borne_out(pairing: Pairing) -> Pairing:
    both = pairing.side_by_side("inner")
    both = both[(both["value_old"] != HIDDEN) & (both["value_new"] != HIDDEN)]
    equal = (both["value_old"] == both["value_new"]).groupby(both["pair"]).all()
    pairs = equal.index[equal].to_numpy()
    # If most differ, the files are in another order, and the rest agree by chance.
    return pairing.keeping(pairs if 2 * len(pairs) > len(pairing.old_lines) else pairs[:0])

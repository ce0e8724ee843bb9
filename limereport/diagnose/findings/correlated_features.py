"""Main features that move together in real rows, which LIME changes apart."""

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

# A feature counts if it is among the main weights of this share of the rows.
_MAIN_IN = 0.2


def _look(analysis: Analysis) -> Observation:
    """Name the groups of associated columns that have two or more main features."""
    is_main = analysis.judgement.stability.main[analysis.choice.sampled].mean(axis=0) >= _MAIN_IN
    facts = [
        Fact(columns=[analysis.name(slot) for slot in group.slots[is_main[group.slots]]])
        for group in analysis.finder.baselines.groups
        if group.cause == "association" and is_main[group.slots].sum() > 1
    ]
    return Observation(facts, [name for fact in facts for name in fact.columns])


CHECK = Check("correlated-features", "note", _look)

"""Compares two analyses, topic by topic. `templates/words/diff.html.j2` words what it finds."""

from dataclasses import dataclass
from typing import Literal

from limereport.diff.cause import Cause, find_cause
from limereport.diff.checks import Checks, compare_checks
from limereport.diff.decisions import Decisions, compare_decisions
from limereport.diff.matching import MatchedTables, Pairs, input_names, pair_rows, scored_rows
from limereport.diff.outcomes import Outcomes, compare_outcomes
from limereport.diff.outputs import Outputs, compare_outputs
from limereport.diff.population import Population, compare_population
from limereport.diff.reasons import Reasons, compare_reasons
from limereport.diff.shifts import NotCompared, Obstacle, Sides, Status, differing_option
from limereport.errors import LimeReportError
from limereport.options.settings import Redaction
from limereport.results.redaction import redact
from limereport.results.results import Results
from limereport.results.subject import StoredSettings

Topic = Decisions | Outcomes | Outputs | Population | Reasons | Checks | NotCompared


@dataclass(frozen=True)
class Changes:
    """Two analyses side by side."""

    sides: Sides
    pairs: Pairs
    scored: MatchedTables  # every row's prediction, where the results hold it
    cause: Cause
    topics: dict[str, Topic]  # in the documents' order; a model with no cut-off has no decisions

    def with_status(self, *statuses: Status) -> list[str]:
        """List the topics that have one of these statuses."""
        return [name for name, topic in self.topics.items() if topic.status in statuses]

    def passes(self, topic: str) -> bool:
        """Tell whether a gate on a topic, or on "any", passes. What was not compared fails."""
        if topic == "any":
            return self.passes("outputs") and not self.with_status("review", "small")
        return topic in self.with_status("same", "poor")

    @property
    def blame(self) -> Literal["model", "data"] | None:
        """The cause of the changes, where the results show that nothing else differs."""
        decisions, cause = self.topics.get("decisions"), self.cause
        other_rule = isinstance(decisions, Decisions) and decisions.rule_changes
        other_options = differing_option(self.sides, ["target"])
        other_log = self.sides[0].served or self.sides[1].served
        if other_rule or other_options or other_log or cause.other_training_rows:
            return None
        # The data can have the same inputs and other outcomes, which no model is to blame for.
        outcomes = self.topics["outcomes"]
        other_outcomes = isinstance(outcomes, Outcomes) and outcomes.actual.reading != "same"
        if cause.model == "changed" and cause.data == "same" and not other_outcomes:
            return "model"
        return "data" if cause.model == "same" and cause.data == "changed" else None

    @property
    def findings(self) -> dict[str, list[str]]:
        """The codes of the findings that are "new", "gone", or "kept" though they are severe."""
        sought = set(self.sides[0].findings_checked) & set(self.sides[1].findings_checked)
        old, new = ({finding.code for finding in side.findings} for side in self.sides)
        severe = {finding.code for finding in self.sides[1].findings if finding.severity == "error"}
        added = (new - old) & sought
        return {
            "new": sorted(added),
            "gone": sorted((old - new) & sought),
            "kept": sorted(severe - added),
        }


def compare(old: Results, new: Results, redaction: Redaction | None = None) -> Changes:
    """Compare two analyses. Whatever either hides, or `redaction` does, is hidden in both."""
    sides = old, new
    obstacle = _compare_kinds(old, new)
    # Rows are matched before anything is hidden, so that hiding the ids loses none of them.
    pairs = pair_rows(sides)
    scored = MatchedTables.of(sides, list(map(scored_rows, sides)), pairs)
    cause = find_cause(sides, pairs, scored, comparable=not obstacle)
    sides = _hide_alike(sides, redaction or Redaction())
    scored = MatchedTables(list(map(scored_rows, sides)), scored.lines, scored.sampled)

    blocked = NotCompared(obstacle) if obstacle else None
    topics = {
        "decisions": compare_decisions(sides, scored, obstacle),
        "outcomes": blocked or compare_outcomes(sides, scored),
        "outputs": blocked or compare_outputs(sides, scored),
        "population": compare_population(sides, cause.data == "same"),
        "reasons": blocked or compare_reasons(sides, pairs),
        "checks": blocked or compare_checks(sides),
    }
    return Changes(sides, pairs, scored, cause, {k: topic for k, topic in topics.items() if topic})


def _compare_kinds(old: Results, new: Results) -> Obstacle | None:
    """Return what keeps the two outputs from being compared, if anything does."""
    before, after = old.subject, new.subject
    if before.kind != after.kind or not set(input_names(old)) & set(input_names(new)):
        return Obstacle("inputs")
    if (before.scale, before.explained) != (after.scale, after.explained):
        return Obstacle("output")
    has_targets = before.task == "regression" and old.settings.target and new.settings.target
    return differing_option((old, new), ["output", "target"] if has_targets else ["output"])


def _hide_alike(sides: Sides, redaction: Redaction) -> Sides:
    """Hide in both what either hides. A column need be known to only one of them."""
    policies: list[StoredSettings | Redaction] = [sides[0].settings, sides[1].settings, redaction]
    values = any(policy.redact_values for policy in policies)
    hidden = [redact(side, values=values) for side in sides]
    for name in dict.fromkeys(name for policy in policies for name in policy.redact):
        refusals = []
        for at, side in enumerate(hidden):
            try:
                hidden[at] = redact(side, [name])
            except LimeReportError as error:
                refusals.append(error)
        if len(refusals) == len(hidden):
            raise refusals[-1]
    return hidden[0], hidden[1]

"""The words and figures of a comparison, once for the terminal and every document."""

from collections.abc import Callable
from dataclasses import dataclass, field

from limereport.diff.shifts import Changes, RowChanges, Shift
from limereport.render.environment import terms
from limereport.render.text import NOT_KNOWN, Amounts, capital, clip, count, percent, series
from limereport.results.results import Results

_RATE_NAMES = {"shap": "SHAP agrees", "coverage": "Pick coverage"}
_LISTED, _NAMED = 20, 3


@dataclass(frozen=True)
class Line:
    cells: list[str]
    real: bool = False
    bars: tuple[float, float] | None = None  # old and new, as shares of the longest


@dataclass(frozen=True)
class Listing:
    headings: list[str]  # one that starts with > is of numbers
    lines: list[Line]
    note: str = ""
    title: str = ""


@dataclass(frozen=True)
class Part:
    name: str
    question: str
    answer: str
    listings: list[Listing] = field(default_factory=list)


@dataclass(frozen=True)
class DiffView:
    headline: str
    conclusion: str
    notes: list[str]
    sides: Listing
    parts: list[Part]


def build_diff_view(changes: Changes) -> DiffView:
    amount = Amounts(
        max((max(s.old or 0, s.new or 0) for s in changes.importance or []), default=0)
    )
    parts = [_rates(changes)] if changes.rates else []
    if changes.importance is not None:
        parts.append(_importance(changes, changes.importance, amount))
    if changes.rows:
        parts.append(_rows(changes.rows, terms().PARTS[changes.old.subject.kind], amount))
    conclusion = " ".join([part.answer for part in parts] + changes.obstacles)
    notes = changes.cautions + (_differences(changes.old, changes.new) if parts else [])
    return DiffView(_headline(changes), conclusion, notes, _sides(changes), parts)


def _headline(changes: Changes) -> str:
    if changes.real:
        return "The explanations changed by more than seed noise."
    rates, importance = _tested(changes.rates), _tested(changes.importance or [])
    if rates and (importance or changes.importance == []):
        return "No real change in the explanations: they are within seed noise."
    if rates or importance or (changes.rows and changes.rows.compared):
        return "The two analyses are not comparable in full. The rest shows no real change."
    return "The two analyses are not comparable."


def _tested(shifts: list[Shift]) -> bool:
    return any(shift.margin is not None for shift in shifts)


def _sides(changes: Changes) -> Listing:
    facts: dict[str, Callable[[Results], str]] = {
        "Model": lambda r: _identified(r, r.subject.model_name, "model"),
        "Data": lambda r: _identified(r, r.subject.data_name, "data"),
        "Output": lambda r: capital(clip(r.subject.explained or "each row’s predicted class", 80)),
        "Analysis": lambda r: (
            f"{count(len(r.row_table.row), 'row')}, seed {r.settings.seed}, {r.provenance.date}"
        ),
    }
    lines = [Line([name, fact(changes.old), fact(changes.new)]) for name, fact in facts.items()]
    return Listing(["Compared", "Old", "New"], lines)


def _identified(results: Results, name: str, role: str) -> str:
    digest = results.provenance.sha256.get(role)
    return clip(name) + (f" (SHA-256 {digest[:12]})" if digest else "")


def _differences(old: Results, new: Results) -> list[str]:
    """Plain facts, which need no test."""
    inputs = [[feature.name for feature in r.subject.features] for r in (old, new)]
    sought = set(old.findings_checked) & set(new.findings_checked)
    raised = [
        [finding.code for finding in r.findings if finding.code in sought] for r in (old, new)
    ]
    lists = {
        "No longer an input": [name for name in inputs[0] if name not in inputs[1]],
        "New as an input": [name for name in inputs[1] if name not in inputs[0]],
        "Raised only in the old analysis": [c for c in raised[0] if c not in raised[1]],
        "Raised only in the new analysis": [c for c in raised[1] if c not in raised[0]],
    }
    notes = [f"{label}: {_some(names, _LISTED)}." for label, names in lists.items() if names]
    if set(old.findings_checked) != set(new.findings_checked):
        notes.append("The two analyses did not look for the same findings.")
    return notes


def _some(names: list[str], most: int = _NAMED) -> str:
    return series(map(clip, names), most)


def _moves(shifts: list[Shift], name: Callable[[Shift], str], verbs: tuple[str, str]) -> str:
    """Such as: fell for a and b, and rose for c"""
    fell, rose = ([name(s) for s in shifts if ((s.change or 0) > 0) == up] for up in (False, True))
    moves = zip(verbs, (fell, rose), strict=True)
    return ", and ".join(f"{verb} for {_some(names)}" for verb, names in moves if names)


def _line(label: str, shift: Shift, figures: list[str], longest: float, untested: str) -> Line:
    reading = untested if shift.margin is None else "real change" if shift.real else "within noise"
    bars = (shift.old or 0) / longest, (shift.new or 0) / longest
    return Line([label, *figures, reading], shift.real, bars)


def _points(share: float | None, sign: str) -> str:
    return NOT_KNOWN if share is None else Amounts(10)(100 * share, signed=sign == "+")


def _margin(text: str) -> str:
    return text if text == NOT_KNOWN else f"±{text}"


def _rates(changes: Changes) -> Part:
    tested = _tested(changes.rates)
    answer = (
        "No pass rate moved by more than noise." if tested else "Pass rates are not comparable."
    )
    if moved := changes.changed_rates:
        answer = f"The pass rate {_moves(moved, lambda s: f'“{s.name}”', ('fell', 'rose'))}."
    lines = [
        _line(
            _RATE_NAMES.get(s.name, capital(s.name)),
            s,
            [
                percent(s.old, 1),
                percent(s.new, 1),
                _points(s.change, "+"),
                _margin(_points(s.margin, "")),
            ],
            1,
            "not tested" if tested else "not comparable",
        )
        for s in changes.rates
        if (s.old, s.new) != (None, None)
    ]
    note = (
        "Change and noise are in percentage points. Coverage and SHAP agreement also move with "
        "the seed, by an amount that the results do not record."
    )
    headings = ["Figure", ">Old", ">New", ">Change", ">Noise", "Reading"]
    question = "Can the explanations be trusted as often as before?"
    return Part("Pass rates", question, answer, [Listing(headings, lines, note)])


def _importance(changes: Changes, shifts: list[Shift], amount: Amounts) -> Part:
    noun = terms().PARTS[changes.old.subject.kind]
    answer = f"No {noun}’s importance moved by more than noise."
    if moved := changes.changed_features:
        answer = f"Importance {_moves(moved, lambda s: s.name, ('fell', 'rose'))}."
    elif shifts and not _tested(shifts):
        answer = "Importance is not comparable: there are too few rows to allow for their sampling."
    longest = max((max(s.old or 0, s.new or 0) for s in shifts), default=1)
    lines = [
        _line(
            clip(s.name),
            s,
            [amount(s.old), amount(s.new), amount.signed(s.change), _margin(amount(s.margin))],
            longest,
            "not comparable",
        )
        for s in shifts[:_LISTED]
    ]
    note = "Importance is the mean |weight| over the analysed rows, in the output’s units."
    if len(shifts) > _LISTED:
        note += f" Shown: {_LISTED} of {len(shifts):,}, real changes first."
    headings = [capital(noun), ">Old", ">New", ">Change", ">Noise", "Reading"]
    question = f"Do the explanations rest on the same {noun}s?"
    return Part("Importance", question, answer, [Listing(headings, lines, note)] if lines else [])


def _rows(rows: RowChanges, noun: str, amount: Amounts) -> Part:
    among = f"of the {count(rows.compared, 'row')} compared"
    if not rows.common:
        answer = "Rows are not comparable, since the two analyses have none in common."
    else:
        changed = f"{rows.changed:,}" if rows.changed else "none"
        answer = f"The main reasons changed in {changed} {among}."
    if rows.decisions:
        answer += f" The predicted class differs in {count(rows.decisions, 'row')}"
        answer += ", which could not be compared." if rows.compared < rows.common else "."
    by_feature = [
        Line([clip(name), *(f"{number:,}" for number in kinds.values())])
        for name, kinds in list(rows.by_feature.items())[:_LISTED]
    ]
    examples = [
        Line(
            [
                "" if at else str(old) if old == new else f"{old}, now {new}",
                clip(reason.feature),
                amount.signed(reason.old),
                amount.signed(reason.new),
                reason.kind,
            ]
        )
        for (old, new), reasons in rows.examples.items()
        for at, reason in enumerate(reasons)
    ]
    listings = [
        Listing(
            [capital(noun), ">Dropped", ">Added", ">Reversed"],
            by_feature,
            f"Rows in which the {noun} left the main reasons, joined them, or changed its sign."
            + (
                f" Shown: {_LISTED} of {len(rows.by_feature):,}."
                if len(rows.by_feature) > _LISTED
                else ""
            ),
        ),
        Listing(
            ["Row", capital(noun), ">Old weight", ">New weight", "Change"],
            examples,
            f"The {count(len(rows.examples), 'row')} that changed most. Whether a weight may be "
            "quoted is for each report to say.",
            "Examples",
        ),
    ]
    question = "Is each row still explained by the same reasons?"
    return Part("Rows", question, answer, listings if rows.changed else [])

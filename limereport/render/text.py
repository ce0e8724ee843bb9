"""Numbers and users' text, as every format prints them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

NOT_KNOWN = "–"
# Controls and direction overrides could rewrite a terminal line, or reverse a sentence.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_RTL = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_END_OF_RTL_WORDS = re.compile(f"({_RTL})(?! ?{_RTL}|\u200e)")
_MARKUP = re.compile(
    r"""
    [\\`*\[\]<>|~$&#{@]
    | (?<![^\W_])_ | _(?![^\W_])  # within a word it is plain
    | :(?=\S) | (?<=www)\.        # bare links and emoji codes
    | ^[-+=] | ^\d+[.)](?!\S)     # lists and underlined headings
    """,
    re.VERBOSE | re.IGNORECASE,
)
# The Hugging Face Hub reads a doubled backslash before a bracket as mathematics.
_ENTITIES = {"\\": "&#92;", "<": "&lt;"}


def printable(text: str) -> str:
    """Safe to show. A mark after right-to-left words keeps `1 < name ≤ 2` in its order."""
    return _END_OF_RTL_WORDS.sub("\\1\u200e", _UNPRINTABLE.sub("\ufffd", text))


def plain(html: str) -> str:
    """The text of a phrase from templates/words, on one line."""
    return Markup(html).striptags()


def markdown_text(value: object) -> str:
    """On one line, so that it is safe in a table cell, a heading or a list item."""
    line = " ".join(str(value).split())
    return _MARKUP.sub(lambda m: _ENTITIES.get(m[0], f"{m[0][:-1]}\\{m[0][-1]}"), line)


def clip(text: str, length: int = 48) -> str:
    """On one line, and cut in the middle, since long names tend to differ at the end."""
    text = re.sub(r"\s+", " ", text)
    if len(text) <= length:
        return text
    return f"{text[: length - length // 3 - 1]}…{text[-(length // 3) :]}"


def clip_rule(rule: str, feature: str) -> str:
    """Shortens the name first, so that the thresholds survive."""
    return clip(rule.replace(feature, clip(feature, 36), 1), 90)


def is_known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def percent(share: float | None, digits: int = 0) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    if share is None or math.isnan(share):
        return NOT_KNOWN
    step = 10**-digits
    if 0 < share * 100 < step:
        return f"<{step:.{digits}f}%"
    if 100 - step < share * 100 < 100 - 1e-9:
        return f">{100 - step:.{digits}f}%"
    return f"{share:.{digits}%}"


def score(value: float | None, limit: float | None = None) -> str:
    """Two decimals, or as many as it takes to stay on the value's side of `limit`."""
    if value is None or math.isnan(value):
        return NOT_KNOWN
    if value < -99:
        return "< −99"
    digits = 2
    while limit is not None and digits < 6 and (round(value, digits) < limit) != (value < limit):
        digits += 1
    return f"{value:z.{digits}f}".replace("-", "−")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def series(items: Iterable[object], most: int | None = None) -> str:
    """a, b and c; or past `most` items, a, b and 7 more"""
    texts = [str(item) for item in items] or [""]
    if most and len(texts) > most:
        texts[most:] = [f"{len(texts) - most:,} more"]
    *rest, last = texts
    return f"{', '.join(rest)} and {last}" if rest else last


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class Amounts:
    """Prints values in the output's units, all with the decimals that its spread calls for."""

    spread: float

    def __call__(self, value: float | None, signed: bool = False) -> str:
        if value is None or math.isnan(value):
            return NOT_KNOWN
        sign, unit = "+" if signed else "", self.spread or abs(value) or 1
        if 1e-4 <= unit < 1e9:
            decimals = max(0, 2 - math.floor(math.log10(unit)))
            text = f"{value:{sign if round(value, decimals) else ''}z,.{decimals}f}"
        else:
            text = f"{value:{sign}.3g}"
        return text.replace("-", "−")

    def signed(self, value: float | None) -> str:
        return self(value, signed=True)

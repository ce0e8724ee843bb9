"""Numbers and users' text, as every format prints them."""

import math
import re
import shlex
import string
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from markupsafe import Markup

NOT_KNOWN = "–"
# A number that needs more decimals than this is easier to read with an exponent.
_MOST_DECIMALS = 8
# In em: the longest line of a command that fits a printed page.
_COMMAND_WIDTH = 61
# In em, rounded up: the letters of the report's sans-serif font.
_LETTER_WIDTHS = (
    dict.fromkeys(string.ascii_letters + string.punctuation + "−≤", 0.76)
    | dict.fromkeys(string.ascii_lowercase + string.digits + "-_/", 0.63)
    | dict.fromkeys("fijlrtI .,:'\xa0", 0.4)
    | dict.fromkeys("mwMW@%", 1.05)
)
# Controls and direction overrides could rewrite a terminal line, or reverse a sentence.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SPACES = re.compile(r"[^\S\xa0]+")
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
    """Replace control characters, and keep `1 < name ≤ 2` in order around right-to-left words."""
    return _END_OF_RTL_WORDS.sub("\\1\u200e", _UNPRINTABLE.sub("\ufffd", text))


def plain(html: str) -> str:
    """Return the text of a phrase from templates/words, on one line."""
    return Markup(html).striptags()


def markdown_text(value: object) -> str:
    """Escape Markdown, on one line, so that it is safe in a cell, a heading or a list item."""
    line = " ".join(str(value).split())
    return _MARKUP.sub(lambda m: _ENTITIES.get(m[0], f"{m[0][:-1]}\\{m[0][-1]}"), line)


def clip(text: str, length: int = 48) -> str:
    """Shorten a text to one line. The middle is cut, since long names tend to differ at the end."""
    text = _SPACES.sub(" ", text)
    if len(text) <= length:
        return text
    return f"{text[: length - length // 3 - 1]}…{text[-(length // 3) :]}"


def is_known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def percent(share: float | None, digits: int = 0) -> str:
    """Print a share as a percentage: never 0% for some, nor 100% for nearly all."""
    if share is None or math.isnan(share):
        return NOT_KNOWN
    step = 10**-digits
    if 0 < share * 100 < step:
        return f"<{step:.{digits}f}%"
    if 100 - step < share * 100 < 100 - 1e-9:
        return f">{100 - step:.{digits}f}%"
    return f"{share:.{digits}%}"


def score(value: float | None, limit: float | None = None) -> str:
    """Print two decimals, or as many as it takes to stay on the value's side of `limit`."""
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
    """Join items as "a, b and c" or, past `most` of them, as "a, b and 7 more"."""
    texts = [str(item) for item in items] or [""]
    if most and len(texts) > most:
        texts[most:] = [f"{len(texts) - most:,} more"]
    *rest, last = texts
    return f"{', '.join(rest)} and {last}" if rest else last


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def abridged(number: float) -> str:
    """Print a round number for an axis, such as 20k."""
    for size, suffix in ((1e12, None), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}" if suffix else f"{number:.2g}"
    return f"{number:g}"


def with_unit(number: str, unit: str) -> str:
    """Put a currency's sign before the digits, and any other unit after them."""
    if unit and unicodedata.category(unit[-1]) == "Sc":
        digits = number.lstrip("+−")
        return number.removesuffix(digits) + unit + digits
    return f"{number}\xa0{unit}" if unit and unit != "%" else number + unit


def command_lines(command: str) -> list[str]:
    """Wrap a command to a page. All lines but the last end in a backslash, so none runs alone."""
    lines, words = [""], shlex.split(command)
    for word, following in pairwise([*words, "--"]):
        # A flag starts a line, if need be, so that its value can stay beside it.
        value = "" if following.startswith("--") or not word.startswith("--") else f" {following}"
        # A word that is longer than a line goes on in the next one, with no space between.
        for index, piece in enumerate(_pieces(word)):
            space = " " if lines[-1] and not index else ""
            if lines[-1] and width_in_em(lines[-1] + piece + value) > _COMMAND_WIDTH - bool(value):
                lines[-1:] = [f"{lines[-1]}{space}\\", piece]
            else:
                lines[-1] += space + piece
    return lines


def _pieces(word: str) -> Iterator[str]:
    """Cut a word into shell-quoted pieces that each fit a line."""
    start = 0
    for end in range(1, len(word)):
        if width_in_em(shlex.quote(word[start : end + 1])) > _COMMAND_WIDTH:
            yield shlex.quote(word[start:end])
            start = end
    yield shlex.quote(word[start:])


def width_in_em(text: str) -> float:
    """Measure a text in the report's sans-serif font, erring on the wide side."""
    return sum(_LETTER_WIDTHS.get(letter, 1.05) for letter in text)


@dataclass(frozen=True)
class Amounts:
    """Prints values in the output's units, with the decimals that give `spread` three digits.

    A probability is printed as a percentage, and a change in one as percentage points.
    """

    spread: float
    unit: str = ""
    is_probability: bool = False

    def __call__(self, value: float | None, limit: float | None = None) -> str:
        """Print an output. It keeps two digits however small it is, and its side of `limit`."""
        if value is None or math.isnan(value):
            return NOT_KNOWN
        distances = [abs(value)]
        if self.is_probability:
            distances.append(10 * abs(1 - value))
        if limit is not None:
            distances.append(10 * abs(value - limit))
        finest = [10 * distance for distance in distances if distance > 1e-4 * self.spread]
        return self._with_unit(self._digits(value, "", min([self.spread or math.inf, *finest])))

    def apart(self, value: float, others: Iterable[float]) -> str:
        """Print an output with the digits that tell it from each of `others`.

        A probability also keeps two digits of its distance from 0 and from 1.
        """
        steps = [self.spread / 100, *(abs(value - other) for other in others)]
        steps += [abs(value) / 10, abs(1 - value) / 10] * self.is_probability
        finest = min((step for step in steps if step > 0), default=1) * self._factor
        decimals, shown = max(0, -math.floor(math.log10(finest))), value * self._factor
        text = f"{shown:z,.{decimals}f}"
        if decimals > _MOST_DECIMALS:
            digits = math.ceil(math.log10(abs(shown) or finest)) + decimals
            text = f"{shown:.{min(max(digits, 2), sys.float_info.dig)}g}"
        return self._with_unit(text.replace("-", "−"))

    def rounded(self, value: float) -> str:
        """Print an output, with no more decimals than the others have."""
        return self._with_unit(self._digits(value, "", self.spread))

    def signed(self, value: float | None) -> str:
        """Print a change, for a column whose heading gives the unit."""
        if value is None or math.isnan(value):
            return NOT_KNOWN
        return self._digits(value, "+", self.spread)

    def size(self, value: float | None) -> str:
        """Print a change as `signed` does, with no plus sign."""
        return self.signed(value).removeprefix("+")

    def change(self, value: float | None, signed: bool = False) -> str:
        """Print a change with its unit, for a sentence."""
        if value is None or math.isnan(value):
            return NOT_KNOWN
        digits = self._digits(value if signed else abs(value), "+" * signed, self.spread)
        return with_unit(digits, self.change_unit)

    def exactly(self, value: float) -> str:
        """Print a number that the user gave, such as a cut-off."""
        return self._with_unit(f"{value * self._factor:,.10g}".replace("-", "−"))

    def tick(self, value: float) -> str:
        """Print a change for an axis."""
        return ("+" * (value > 0) + abridged(value * self._factor + 0.0)).replace("-", "−")

    def resolving(self, smallest: float, largest: float = 0) -> "Amounts":
        """Return a printer for changes from `smallest`, which keeps two digits, to `largest`."""
        spread = min(10 * smallest, max(largest, self.spread) or math.inf)
        return Amounts(spread, self.unit, self.is_probability) if spread else self

    @property
    def change_unit(self) -> str:
        return "points" if self.is_probability else self.unit

    @property
    def _factor(self) -> int:
        return 100 if self.is_probability else 1

    def _with_unit(self, digits: str) -> str:
        return with_unit(digits, "%" if self.is_probability else self.unit)

    def _digits(self, value: float, sign: str, spread: float) -> str:
        size = (spread if spread < math.inf else 0) or abs(value) or 1
        text = format(value * self._factor, sign + _number_format(size * self._factor))
        # What rounds to zero has no sign.
        return text.replace("-", "−") if text.strip("+0.") else text.removeprefix("+")


@lru_cache(maxsize=64)
def _number_format(size: float) -> str:
    """Return the format that gives a number of this size three digits."""
    return f"z,.{max(0, 2 - math.floor(math.log10(size)))}f" if 1e-4 <= size < 1e9 else "z.3g"

"""Adds to JSON with comments and trailing commas, by insertion alone."""

import json
import re
import textwrap
from typing import Any

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/|\A\ufeff", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_KEY = re.compile(rf"\s*[{{,]\s*({_STRING})\s*:\s*")


def add_missing(text: str, key: str, items: list[dict[str, Any]], identity: str) -> str:
    """Append to the top-level list `key` each item whose `identity` is not there yet.

    Raises ValueError if the text is not such a document.
    """
    plain = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
    document = json.loads(plain)
    if not isinstance(document, dict) or not isinstance(document.get(key, []), list):
        raise ValueError(f"it should be an object whose {key!r} is a list")
    if key not in document:
        member = f"{json.dumps(key)}: {json.dumps(items, indent=2)}"
        return _append(text, len(plain.rstrip()) - 1, member, depth=1)
    present = [item.get(identity) for item in document[key] if isinstance(item, dict)]
    missing = [json.dumps(item, indent=2) for item in items if item[identity] not in present]
    if not missing:
        return text
    return _append(text, _ends_of_members(plain)[key] - 1, ",\n".join(missing), depth=2)


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Replace each match outside a string with spaces, so that no position moves."""
    return pattern.sub(lambda match: match[1] or " " * len(match[0]), text)


def _ends_of_members(plain: str) -> dict[str, int]:
    """Return the position at which the value of each top-level key ends."""
    ends, position = {}, 0
    while key := _KEY.match(plain, position):
        _, position = json.JSONDecoder().raw_decode(plain, key.end())
        ends[json.loads(key[1])] = position
    return ends


def _append(text: str, bracket: int, addition: str, depth: int) -> str:
    """Insert before the closing `bracket`, after any comments that follow the last value."""
    code = _blank(_COMMENT, text)[:bracket].rstrip()
    comma = "" if code[-1] in "[{," else ","
    end = len(text[:bracket].rstrip())
    block = "\n" + textwrap.indent(addition, "  " * depth)
    if "\n" not in text[end:bracket]:
        block += "\n" + "  " * (depth - 1)
    block = block.replace("\n", "\r\n" if "\r\n" in text else "\n")
    return text[: len(code)] + comma + text[len(code) : end] + block + text[end:]

"""Users' text as Markdown that shows just that text."""

import re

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


def markdown_text(value: object) -> str:
    """On one line, so that it is safe in a table cell, a heading or a list item."""
    line = " ".join(str(value).split())
    return _MARKUP.sub(lambda m: _ENTITIES.get(m[0], f"{m[0][:-1]}\\{m[0][-1]}"), line)

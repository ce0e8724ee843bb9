"""Puts our section in a user's model card, and leaves every other byte alone."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from limereport.errors import LimeReportError
from limereport.render.documents import charts_beside, render_markdown
from limereport.render.view import View

START, END = "<!-- limereport:start -->", "<!-- limereport:end -->"
# The section's last line holds a digest of its words, and one of each of its charts.
_SEAL = re.compile(r"<!-- limereport:written ([0-9a-f ]+) -->")
_OUR_PNG = b"tEXtSoftware\x00limereport"  # as `Plot.png` signs its files
_HEADING = "Model Examination"
_FRONT_MATTER = re.compile(r"(?s)\A\s*---[ \t]*\n.*?\n---[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class OpenCard:
    """A card, cut open between the markers."""

    before: str
    inside: str
    after: str
    newline: str
    level: int  # for the section's own heading

    def filled(self, section: str) -> bytes:
        inside = f"\n{section}\n".replace("\n", self.newline)
        return f"{self.before}{inside}{self.after}".encode()


@dataclass(frozen=True)
class _Heading:
    """A heading in the user's model card."""

    line: int
    level: int
    text: str


def card_changes(view: View, card: Path) -> dict[Path, bytes | None]:
    """Return the new contents of the card and of the charts beside it. None removes a chart."""
    opened = open_card(card)
    section, rendered = render_markdown(view, card, opened.level)
    charts = {card.parent / name: content for name, content in rendered.items()}
    ours = replaceable_charts(card)
    for path in charts:
        if path.exists() and path not in ours:
            raise LimeReportError(
                f"{path} was not written by limereport, or has been edited since, so it is not "
                "replaced. Move it."
            )
    digests = " ".join([_digest_of_words(section), *map(_digest, charts.values())])
    filled = opened.filled(f"{section}\n<!-- limereport:written {digests} -->\n")
    target = card.resolve() if card.is_symlink() else card
    return {**dict.fromkeys(ours), **charts, target: filled}


def replaceable_charts(card: Path) -> list[Path]:
    """Return the card's charts that are as we wrote them. Refuse a section that was edited."""
    inside = open_card(card).inside
    if not (seal := _SEAL.search(inside)):
        # The user emptied the section, as the refusal below advises, and left its charts.
        return [chart for chart in charts_beside(card) if _OUR_PNG in chart.read_bytes()]
    words, *charts = seal[1].split(" ")
    if _digest_of_words(inside.replace(seal[0], "")) != words:
        raise LimeReportError(
            f"The section between limereport’s markers in {card} has been edited, so it is not "
            "replaced. Move your words outside the markers, and delete what is between them."
        )
    return [chart for chart in charts_beside(card) if _digest(chart.read_bytes()) in charts]


def _digest_of_words(markdown: str) -> str:
    """Hash only letters and digits, so that a Markdown formatter's changes are not edits."""
    return _digest("".join(filter(str.isalnum, markdown)).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def open_card(path: Path) -> OpenCard:
    """Read a card and split it at our markers, which are added if it has none."""
    text = _read(path)
    newline = "\r\n" if "\r\n" in text else "\n"
    lines, headings, markers = _outline(text)
    if not markers:
        lines, headings, markers = _outline(_with_markers(lines, headings, newline))
    if [lines[line].strip() for line in markers] != [START, END]:
        raise LimeReportError(
            f"Cannot place the section in {path}. Give it one line {START} and one later line "
            f"{END}, outside any code block."
        )
    start, end = markers
    parent = _examination_heading([heading for heading in headings if heading.line < start])
    level = parent.level if parent else 1
    parts = lines[: start + 1], lines[start + 1 : end], lines[end:]
    before, inside, after = map("".join, parts)
    return OpenCard(before, inside, after, newline, level + 1)


def _read(path: Path) -> str:
    if path.suffix.lower() not in (".md", ".markdown", ".mdx", ".qmd"):
        raise LimeReportError(f"--card got {path}, but should be a Markdown file, like README.md.")
    try:
        text = path.read_bytes().decode()
    except OSError as error:
        raise LimeReportError(
            f"Cannot read the card {path}: {error.strerror}. Give --card a file that exists; "
            "--format md writes a section on its own."
        ) from None
    except UnicodeDecodeError:
        raise LimeReportError(f"The card {path} is not UTF-8 text. Save it as UTF-8.") from None
    if not os.access(path, os.W_OK):
        raise LimeReportError(f"The card {path} is read-only. Make it writable, or drop --card.")
    return text


def _outline(text: str) -> tuple[list[str], list[_Heading], list[int]]:
    """Return the lines, the headings and the markers' line numbers, skipping code blocks."""
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
    plain = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    tokens = MarkdownIt().parse(_FRONT_MATTER.sub(lambda m: "\n" * m[0].count("\n"), plain))
    headings, code = [], set[int]()
    for position, token in enumerate(tokens):
        if token.map and token.type in ("fence", "code_block"):
            code.update(range(*token.map))
        elif token.map and token.type == "heading_open" and not token.level:
            headings.append(_Heading(token.map[0], int(token.tag[1]), tokens[position + 1].content))
    markers = [n for n, line in enumerate(lines) if line.strip() in (START, END) and n not in code]
    return lines, headings, markers


def _examination_heading(headings: list[_Heading]) -> _Heading | None:
    return next((h for h in headings if _HEADING.lower() in h.text.lower()), None)


def _with_markers(lines: list[str], headings: list[_Heading], newline: str) -> str:
    """Add the markers at the end of their section, so that our heading covers no user's words."""
    added, place = [START, END], len(lines)
    if parent := _examination_heading(headings):
        later = (h.line for h in headings if h.line > parent.line and h.level <= parent.level)
        place = next(later, place)
    else:
        # A lone top heading is the card's title.
        top = "#" if sum(heading.level == 1 for heading in headings) > 1 else "##"
        added = [f"{top} {_HEADING}", "", *added]
    before, after = "".join(lines[:place]), "".join(lines[place:])
    if before and lines[place - 1].strip():
        before += newline * (1 if before.endswith(("\r", "\n")) else 2)
    return before + newline.join(added) + newline * (2 if after else 1) + after

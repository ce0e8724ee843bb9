"""Jinja2 for every document: its filters, the sandbox for a user's templates, and the words."""

import base64
import re
import traceback
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import (
    BaseLoader,
    BytecodeCache,
    ChoiceLoader,
    Environment,
    FileSystemBytecodeCache,
    FileSystemLoader,
    PackageLoader,
    StrictUndefined,
    TemplateNotFound,
    TemplateSyntaxError,
    select_autoescape,
)
from jinja2.bccache import Bucket
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup, escape

from limereport.errors import LimeReportError
from limereport.render import text
from limereport.render.plot import COLOURS, FONT_SIZE
from limereport.results.summaries import Rate

# The share of rows from which a question's answer is "Yes".
NEARLY_ALL = 0.9
# Fewer rows than this are counted, since a percentage of them would look surer than it is.
FEWEST_FOR_PERCENT = 30
# A word of more letters may not fit a table's column, so that column may break inside words.
_LONG_WORD = 24
# A user's template may call functions of these packages only.
_HARMLESS_PACKAGES = ("builtins", "collections", "jinja2", "markupsafe", "limereport")


class Templates:
    """Our templates, with those in `overrides` in their place. All of them see `context`."""

    def __init__(self, overrides: Path | None = None, **context: Any) -> None:
        self._overrides = overrides
        self._environment = _environment(overrides)
        # As globals, these reach the macros that a template imports.
        self._environment.globals |= context

    def render(self, name: str, **context: Any) -> str:
        with _blaming(self._overrides):
            return text.printable(self._environment.get_template(name).render(context))

    def words(self, topic: str) -> "Words":
        with _blaming(self._overrides):
            return Words(self._environment.get_template(f"words/{topic}.html.j2").module)


class Words:
    """A file of templates/words, for Python: its tables as attributes, and its macros as text."""

    def __init__(self, module: object) -> None:
        self._module = module

    def __getattr__(self, table: str) -> Any:
        return getattr(self._module, table)

    def say(self, macro: str, *facts: object) -> str:
        """Return what a macro writes, as one line of plain text."""
        return text.printable(text.plain(getattr(self._module, macro)(*facts)))

    def say_each(self, macro: str, *facts: object) -> list[str]:
        """Return the items of a macro that writes a list, as plain text."""
        items = _phrases(getattr(self._module, macro)(*facts))
        return [text.printable(text.plain(item)) for item in items]


@cache
def terms() -> Words:
    """Return the reader's names for the stored codes, such as `terms().VERDICT_NAMES`."""
    return Templates().words("terms")


def render_template(name: str, overrides: Path | None, **context: Any) -> str:
    return Templates(overrides, **context).render(name)


def data_uri(content: bytes | str, media_type: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{media_type};base64,{encoded.decode()}"


def check_templates(overrides: Path) -> None:
    """Refuse a folder that would change nothing, or whose templates do not parse."""
    if not overrides.is_dir():
        raise LimeReportError(f"--templates got {overrides}, which is not a folder.")
    names = [name for name in _environment(None).list_templates() if (overrides / name).is_file()]
    if not names:
        raise LimeReportError(
            f"{overrides} overrides no template. Give each file the path of the one that it "
            f"replaces in {files('limereport.templates')}, such as sections/header.html.j2."
        )
    with _blaming(overrides):
        for name in names:
            if name.endswith((".j2", ".css")):
                _environment(overrides).get_template(name)


class _Compiled(BytecodeCache):
    """Each document has an environment of its own, but a template is compiled only once."""

    def __init__(self) -> None:
        self._code: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._code.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key] = bucket.bytecode_to_string()


class _CompiledOnDisk(FileSystemBytecodeCache):
    """Keeps our own templates from one command to the next, in Jinja's folder for this user."""

    def __init__(self) -> None:
        # Jinja notices a changed template, but not changed options, filters or its own version.
        makers = [Path(name).read_bytes() for name in (__file__, text.__file__, jinja2.__file__)]
        super().__init__(pattern=f"limereport-{zlib.crc32(b''.join(makers))}-%s")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # A damaged file is compiled and written again.
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's own sandbox would let paths, arrays, frames and `Report.write` reach the disk."""

    def is_safe_callable(self, obj: Any) -> bool:
        module = getattr(obj, "__module__", None) or type(getattr(obj, "__self__", obj)).__module__
        harmless = module.partition(".")[0] in _HARMLESS_PACKAGES and module != "limereport.api"
        return harmless and super().is_safe_callable(obj)


@cache
def _compiled(sandboxed: bool) -> BytecodeCache:
    # Jinja refuses a folder that another user could write to.
    with suppress(OSError, RuntimeError):
        return _Compiled() if sandboxed else _CompiledOnDisk()
    return _Compiled()


def _environment(overrides: Path | None) -> Environment:
    """Set up Jinja with our filters. A user's templates come first, and run in a sandbox."""
    loaders: list[BaseLoader] = [FileSystemLoader(overrides)] if overrides else []
    # The sandbox checks every attribute and call, which our own templates can do without.
    kind = _Sandbox if overrides else Environment
    environment = kind(
        loader=ChoiceLoader([*loaders, PackageLoader("limereport.templates", ".")]),
        autoescape=select_autoescape(["html.j2", "html"]),
        auto_reload=False,
        bytecode_cache=_compiled(kind is _Sandbox),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "capital": text.capital,
        "clip": text.clip,
        "command_lines": text.command_lines,
        "counted": text.count,
        "data_uri": data_uri,
        "grouped": lambda number: f"{number:,.0f}",
        "md": text.markdown_text,
        "plain": text.plain,
        "percent": text.percent,
        "phrases": _phrases,
        "quoted": lambda name: f"“{name}”",
        "score": text.score,
        "series": _series,
        "share": _share,
        "zip": zip,
    }
    environment.tests |= {"known": text.is_known, "long_worded": _has_long_word}
    environment.globals |= {"font": _font, "COLOURS": COLOURS, "FONT_SIZE": FONT_SIZE}
    return environment


def _share(rate: Rate | None, of: str = "") -> str:
    """Print a rate as "72%" or "3 of 5", or with `of` as "72% of the rows" or "3 of the 5 rows".

    A share that is short of "Yes" is never rounded up to it.
    """
    if rate is None:
        return text.NOT_KNOWN
    if rate.checked < FEWEST_FOR_PERCENT:
        return f"{rate.passed} of {'the ' if of else ''}{rate.checked} {of}".rstrip()
    is_just_short = NEARLY_ALL - 0.005 <= rate.share < NEARLY_ALL
    tenths = 1000 * rate.passed // rate.checked
    share = f"{tenths / 10}%" if is_just_short else text.percent(rate.share)
    return f"{share} of the {of}" if of else share


def _phrases(block: Markup) -> list[Markup]:
    """Split a list that a template wrote into its items, each of which begins with `<li>`."""
    return [item.strip() for item in block.split("<li>") if item.strip()]


def _series(items: Iterable[object], most: int | None = None) -> str:
    """Join items as "a, b and c". If any is markup, the others are escaped."""
    items = list(items)
    if any(isinstance(item, Markup) for item in items):
        return Markup(text.series(map(escape, items), most))
    return text.series(items, most)


def _has_long_word(markup: Markup) -> bool:
    """Tell whether a table holds a word that its column may be too narrow for."""
    return any(len(word) > _LONG_WORD for word in re.sub("<[^>]*>", " ", markup).split())


def _font(name: str) -> str:
    fonts = {font.name: font for font in (files("limereport.templates") / "fonts").iterdir()}
    return data_uri(fonts[f"{name}.woff2"].read_bytes(), "font/woff2")


@contextmanager
def _blaming(overrides: Path | None) -> Iterator[None]:
    """Turn a failure in a user's templates into a clear error. Any other keeps its traceback."""
    try:
        yield
    except Exception as error:
        if overrides is None or isinstance(error, LimeReportError):
            raise
        raise LimeReportError(
            f"{_place(error, overrides)}: {_cause(error).rstrip('.')}. "
            f"Correct the template in {overrides}, or leave out --templates."
        ) from None


def _place(error: Exception, overrides: Path) -> str:
    """Return the file and line of a template's error, in the user's templates if possible."""
    if isinstance(error, TemplateSyntaxError):
        return f"{error.filename}, line {error.lineno}"
    # Jinja puts the templates' own lines in the traceback.
    frames = traceback.extract_tb(error.__traceback__)
    templates = [frame for frame in frames if not frame.filename.endswith((".py", ">"))]
    users = [frame for frame in templates if Path(frame.filename).is_relative_to(overrides)]
    places = [f"{frame.filename}, line {frame.lineno}" for frame in users or templates]
    return places[-1] if places else str(overrides)


def _cause(error: Exception) -> str:
    if isinstance(error, SecurityError):
        return f"the sandbox refuses this ({text.clip(str(error), 120)})"
    if isinstance(error, TemplateNotFound):
        return f"there is no template {error.name!r}"
    if isinstance(error, UnicodeDecodeError):
        return "a template is not UTF-8 text"
    return getattr(error, "message", None) or str(error) or type(error).__name__

"""Jinja2, set up once for every document."""

import base64
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import (
    BaseLoader,
    BytecodeCache,
    ChoiceLoader,
    FileSystemLoader,
    PackageLoader,
    StrictUndefined,
    select_autoescape,
)
from jinja2.bccache import Bucket
from markupsafe import Markup

from limereport.errors import LimeReportError
from limereport.render import terms, text
from limereport.render.escaping import markdown_text
from limereport.render.sandbox import Sandbox, blaming_templates

_LONG_WORD = 24
_TERMS = {name: words for name, words in vars(terms).items() if name.isupper()}


class _Compiled(BytecodeCache):
    """Each document has an environment of its own, but a template is compiled only once."""

    def __init__(self) -> None:
        self._code: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._code.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _Compiled()


def data_uri(content: bytes | str, media_type: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{media_type};base64,{encoded.decode()}"


def render_template(name: str, overrides: Path | None, **context: Any) -> str:
    """Templates in `overrides` take the place of ours, so all run in the sandbox."""
    environment = _environment(overrides)
    # As globals, these reach the macros that a template imports.
    environment.globals |= context
    with blaming_templates(overrides):
        return environment.get_template(name).render()


def compile_templates() -> None:
    """Ahead of time. Rendering does it anyway."""
    environment = _environment(None)
    for name in environment.list_templates(["j2", "css"]):
        environment.get_template(name)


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
    with blaming_templates(overrides):
        for name in names:
            if name.endswith((".j2", ".css")):
                _environment(overrides).get_template(name)


def _environment(overrides: Path | None) -> Sandbox:
    loaders: list[BaseLoader] = [FileSystemLoader(overrides)] if overrides else []
    environment = Sandbox(
        loader=ChoiceLoader([*loaders, PackageLoader("limereport.templates", ".")]),
        autoescape=select_autoescape(["html.j2", "html"]),
        bytecode_cache=_COMPILED,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "capital": text.capital,
        "clip": text.clip,
        "clip_rule": text.clip_rule,
        "counted": text.count,
        "data_uri": data_uri,
        "grouped": lambda number: f"{number:,.0f}",
        "looked_up": lambda key, mapping: mapping[key],
        "md": markdown_text,
        "prefixed": lambda value, prefix: f"{prefix}{value}",
        "percent": text.percent,
        "score": text.score,
        "series": text.series,
        "zip": zip,
    }
    environment.tests |= {"known": text.is_known, "long_worded": _has_long_word}
    environment.globals |= {"terms": _TERMS, "font": _font}
    return environment


def _finalize(value: Any) -> Any:
    return text.printable(value) if type(value) is str else value


def _has_long_word(markup: Markup) -> bool:
    """Whether a table holds a word that its column may be too narrow for."""
    return any(len(word) > _LONG_WORD for word in re.sub("<[^>]*>", " ", markup).split())


def _font(name: str) -> str:
    fonts = {font.name: font for font in (files("limereport.templates") / "fonts").iterdir()}
    return data_uri(fonts[f"{name}.woff2"].read_bytes(), "font/woff2")

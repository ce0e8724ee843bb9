"""Jinja2, set up once for every document."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import (
    BaseLoader,
    ChoiceLoader,
    FileSystemLoader,
    PackageLoader,
    StrictUndefined,
    select_autoescape,
)
from jinja2.sandbox import ImmutableSandboxedEnvironment

from limereport.render import terms, text

_TERMS = {name: words for name, words in vars(terms).items() if name.isupper()}


def data_uri(content: bytes | str, media_type: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{media_type};base64,{encoded.decode()}"


def render_template(name: str, overrides: Path | None, **context: Any) -> str:
    """Templates in `overrides` take the place of ours, so all run in the sandbox."""
    loaders: list[BaseLoader] = [FileSystemLoader(overrides)] if overrides else []
    environment = ImmutableSandboxedEnvironment(
        loader=ChoiceLoader([*loaders, PackageLoader("limereport.templates", ".")]),
        autoescape=select_autoescape(["html.j2"]),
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
        "prefixed": lambda value, prefix: f"{prefix}{value}",
        "percent": text.percent,
        "score": text.score,
        "series": text.series,
        "zip": zip,
    }
    environment.tests |= {"known": text.is_known}
    # As globals, these reach the macros that a template imports.
    environment.globals |= context | {"terms": _TERMS, "font": _font}
    return environment.get_template(name).render()


def _finalize(value: Any) -> Any:
    return text.printable(value) if type(value) is str else value


def _font(name: str) -> str:
    fonts = {font.name: font for font in (files("limereport.templates") / "fonts").iterdir()}
    return data_uri(fonts[f"{name}.woff2"].read_bytes(), "font/woff2")

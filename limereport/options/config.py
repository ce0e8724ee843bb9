"""`limereport.toml`: any setting under its Python name, and `out`."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import create_model

from limereport.errors import LimeReportError
from limereport.options import settings
from limereport.options.settings import Options, flag, option, refuse_unknown

FILE_NAME = "limereport.toml"
DEFAULT_OUT = Path("limereport-out")
_MODULE_REFERENCE = re.compile(r"[\w.]+(?<!\.py):[\w.]+")


class Output(Options):
    """Where the results go."""

    out: Path = option(DEFAULT_OUT, "The folder that `report` writes and `check` reads.", "DIR")


GROUPS: tuple[type[Options], ...] = (
    Output,
    *(
        group
        for group in vars(settings).values()
        if isinstance(group, type) and issubclass(group, Options) and group.model_fields
    ),
)
FIELDS = {name: field for group in GROUPS for name, field in group.model_fields.items()}


def key_of(name: str) -> str:
    """Return a field's spelling in the file, where `class` is no keyword."""
    return name.rstrip("_")


def read_config(path: Path | None = None) -> dict[str, Any]:
    """Return the checked values of `path`, or of the working directory's file if there is one."""
    if path is None and not Path(FILE_NAME).exists():
        return {}
    path = path or Path(FILE_NAME)
    try:
        text = path.read_text(encoding="utf-8-sig")
        # Decimals stay as written, like flags, so that version 1.10 does not become 1.1.
        written = tomllib.loads(text, parse_float=str)
    except OSError as error:
        raise LimeReportError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise LimeReportError(f"{path} is not valid TOML: {error}. Mend it.") from None

    values, names = {}, {key_of(name): name for name in FIELDS}
    for key, value in written.items():
        try:
            if isinstance(value, dict):
                raise LimeReportError(f"{key!r} is a table. Put every setting at the top level.")
            refuse_unknown([key], names)
            values[names[key]] = _checked(names[key], value, path.parent)
        except LimeReportError as error:
            raise LimeReportError(f"{path}, line {_line_of(key, text)}: {error}") from None
    return values


def combine(config: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags override the file, but for redaction, which only ever adds up."""
    values = {**config, **flags}
    if config.get("redact") and "redact" in flags:
        values["redact"] = tuple(dict.fromkeys([*config["redact"], *flags["redact"]]))
    if config.get("redact_values") and not values["redact_values"]:
        raise LimeReportError(
            "--no-redact-values cannot undo the config file’s redact_values, since redaction only "
            "adds up. Change the file, or leave it out with --no-config."
        )
    return values


def config_schema() -> dict[str, Any]:
    """Return a JSON Schema, from which editors complete and check the file."""
    schema = _every_field().model_json_schema()
    properties = {key_of(name): field for name, field in schema["properties"].items()}
    draft = "http://json-schema.org/draft-07/schema#"
    return {"$schema": draft, **schema, "title": FILE_NAME, "properties": properties}


@cache
def _every_field() -> type[Options]:
    """Return a group of all fields, with no rules on combinations: a flag may yet meet those."""
    fields: dict[str, Any] = {name: (field.annotation, field) for name, field in FIELDS.items()}
    return create_model("Config", __base__=Options, **fields)


def _checked(name: str, value: Any, folder: Path) -> Any:
    """Return one value as its field reads it. A path becomes relative to `folder`."""
    field, key = FIELDS[name], key_of(name)
    # Both would otherwise be coerced: a list to its printed form, and true to 1.
    if isinstance(value, list) and not isinstance(field.default, tuple):
        raise LimeReportError(f"{key} got a list, but takes one value.")
    if isinstance(value, bool) and not isinstance(field.default, bool) and name != "class_":
        raise LimeReportError(f"{key} got {str(value).lower()}, but is not a switch. Give a value.")
    try:
        value = getattr(_every_field().parse({name: value}), name)
    except LimeReportError as error:
        raise LimeReportError(str(error).replace(flag(name), key, 1)) from None
    is_path = isinstance(value, Path) and not _MODULE_REFERENCE.fullmatch(str(value))
    return folder / value if is_path else value


def _line_of(key: str, text: str) -> int:
    found = re.search(rf"""^[ \t\[]*["']?{re.escape(key)}["']?[ \t]*[=.\]]""", text, re.MULTILINE)
    return text.count("\n", 0, found.start() if found else 0) + 1

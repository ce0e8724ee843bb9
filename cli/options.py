"""Command-line options, made from the fields of the settings classes."""

import inspect
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import typer
from pydantic.fields import FieldInfo

from limereport.errors import LimeReportError, LimeReportWarning
from limereport.options.config import DEFAULT_OUT, FILE_NAME, combine, read_config
from limereport.options.idle import warn_of_idle_layout
from limereport.options.settings import Document, Options, flag

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model file, `file.py:name` or `module:name`.")
]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="The table of rows to explain.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `report` wrote.")]

_Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help=f"Settings that flags override. Default: ./{FILE_NAME}"),
]
_NoConfig = Annotated[bool | None, typer.Option("--no-config", help="Read no config file.")]

_Fields = dict[str, FieldInfo]
_METAVARS = {int: "N", float: "X"}
# A config describes the user's model and names their card, so the demo must not take it up.
# A verification must not depend on a file that may have come with the results.
_WITHOUT_CONFIG = ("demo", "verify")


class Without:
    """Names the options of a group that do nothing in a command.

    Its help leaves them out. They are accepted with a warning, so that the flags of `report` can
    be pasted.
    """

    def __init__(self, *names: str) -> None:
        self.names = names


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter whose type is a group of options with that group's flags.

    `Annotated[Group, names]` offers those flags alone, and `Annotated[Group, Without(...)]` the
    others. The config file supplies what no flag gives, and its `out` stands in for any parameter
    whose default is the default folder. Values reach the group as typed, so that it alone decides
    what is valid.
    """
    groups, fields, idle = _options_of(command)
    plain = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
    reads_config = command.__name__ not in _WITHOUT_CONFIG

    @wraps(command)
    def run(
        context: typer.Context,
        config: Path | None = None,
        no_config: bool | None = None,
        **arguments: Any,
    ) -> None:
        if config and no_config:
            raise LimeReportError("--config and --no-config cannot be combined. Give one of them.")
        stored = read_config(config) if reads_config and not no_config else {}
        for name in (p.name for p in plain if p.default == DEFAULT_OUT):
            source = context.get_parameter_source(name)
            if source and source.name == "DEFAULT":
                arguments[name] = stored.get("out", DEFAULT_OUT)
        flags = {name: arguments.pop(name) for name in fields | idle}
        flags = {name: value for name, value in flags.items() if value not in (None, [], ())}
        for name in [name for name in flags if name in idle]:
            del flags[name]
            message = f"{flag(name)} does nothing in `{command.__name__}`."
            warnings.warn(message, LimeReportWarning, stacklevel=2)
        given = combine({name: value for name, value in stored.items() if name in fields}, flags)
        parsed = {name: group.take(given) for name, group in groups.items()}
        for options in parsed.values():
            if isinstance(options, Document):
                # Without --out, only a command that is given a folder has documents.
                is_written = "folder" in arguments or arguments["out"] is not None
                warn_of_idle_layout(options, flags, is_written)
        command(**arguments, **parsed)

    parameters = [*plain, _keyword("context", typer.Context)]
    if reads_config:
        parameters += [_keyword("config", _Config), _keyword("no_config", _NoConfig)]
    parameters += [_flag(name, field, name in idle) for name, field in (fields | idle).items()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _options_of(command: Callable[..., None]) -> tuple[dict[str, type[Options]], _Fields, _Fields]:
    """Return a command's groups by parameter, the fields it uses, and those it ignores."""
    groups: dict[str, type[Options]] = {}
    fields: _Fields = {}
    idle: _Fields = {}
    for name, hint in get_type_hints(command, include_extras=True).items():
        group, only = get_args(hint)[:2] if get_origin(hint) is Annotated else (hint, Without())
        if inspect.isclass(group) and issubclass(group, Options):
            groups[name] = group
            if isinstance(only, Without):
                idle |= {field: group.model_fields[field] for field in only.names}
                only = [field for field in group.model_fields if field not in only.names]
            fields |= {field: group.model_fields[field] for field in only}
    return groups, fields, idle


def _keyword(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _flag(name: str, field: FieldInfo, hidden: bool) -> inspect.Parameter:
    """Return the parameter from which Typer makes a field's flag."""
    kind: Any = str
    spelling, text, default = flag(name), field.description or "", field.default
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    metavar = str(extra.get("metavar", _metavar(field.annotation)))
    if isinstance(default, bool):
        kind, spelling, metavar = bool, f"{spelling}/{flag(f'no_{name}')}", ""
    elif default == ():
        kind = list[str]
    elif default is not None:
        text += f" Default: {_as_typed(default, field.annotation)}"
    option = typer.Option(
        spelling, help=text, metavar=metavar or None, show_default=False, hidden=hidden
    )
    return _keyword(name, Annotated[kind | None, option])


def _as_typed(default: Any, annotation: Any) -> str:
    """Spell a default as a user would type it."""
    if not isinstance(default, tuple):
        return str(default)
    return "all of them" if default == get_args(get_args(annotation)[0]) else ",".join(default)


def _metavar(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    inner = get_args(annotation)
    return _metavar(inner[0]) if inner else _METAVARS.get(annotation, "TEXT")

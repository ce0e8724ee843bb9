"""Command-line options, made from the fields of the settings classes."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import typer
from pydantic.fields import FieldInfo

from limereport.settings import Options, flag

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model file, `file.py:name` or `module:name`.")
]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="The table of rows to explain.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `report` wrote.")]

_METAVARS = {int: "N", float: "X"}


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter whose type is a group of options with that group's flags.

    Values reach the group as typed, so that it alone decides what is valid.
    """
    hints = get_type_hints(command)
    groups = {n: t for n, t in hints.items() if inspect.isclass(t) and issubclass(t, Options)}
    own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
    fields = {name: f for group in groups.values() for name, f in group.model_fields.items()}

    @wraps(command)
    def run(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in fields}
        given = {name: value for name, value in flags.items() if value not in (None, [], ())}
        command(**arguments, **{name: group.take(given) for name, group in groups.items()})

    parameters = own + [_parameter(name, field) for name, field in fields.items()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    kind: Any = str
    spelling, text, default = flag(name), field.description or "", field.default
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    metavar = str(extra.get("metavar", _metavar(field.annotation)))
    if isinstance(default, bool):
        kind, spelling, metavar = bool, f"{spelling}/{flag(f'no_{name}')}", ""
    elif default == ():
        kind = list[str]
    elif default is not None:
        text += f" Default: {','.join(default) if isinstance(default, tuple) else default}"
    option = typer.Option(spelling, help=text, metavar=metavar or None, show_default=False)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _metavar(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    kinds = (annotation, *get_args(annotation))
    return next((_METAVARS[kind] for kind in kinds if kind in (int, float)), "TEXT")

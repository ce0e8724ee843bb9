"""Sets a project up: a config file, its schema, tasks for VS Code, and a dictionary to fill in."""

import inspect
import json
import textwrap
from pathlib import Path
from typing import Any

from limereport.errors import LimeReportError
from limereport.options import config
from limereport.output.staging import apply_changes
from limereport.workflow.jsonc import add_missing

SCHEMA_NAME = "limereport.schema.json"
_DICTIONARY_NAME = "dictionary.csv"
_AS_IS = "surrogateescape"  # bytes of another encoding survive the round trip
_TASKS_FILE = Path(".vscode", "tasks.json")
_MODEL, _DATA = "${input:limereportModel}", "${input:limereportData}"
_INPUTS = [
    {"id": "limereportModel", "type": "promptString", "description": "The model file"},
    {"id": "limereportData", "type": "promptString", "description": "The data file"},
]
_PROBLEM_MATCHER = {
    "owner": "limereport",
    "source": "limereport",
    "fileLocation": ["autoDetect", "${workspaceFolder}"],
    "pattern": {
        "regexp": r"^(.+?):(\d+):(\d+): (error|warning|note): (.*) \[([\w-]+)\]$",
        "file": 1,
        "line": 2,
        "column": 3,
        "severity": 4,
        "message": 5,
        "code": 6,
    },
}
_TASKS: list[dict[str, Any]] = [
    {
        "label": f"limereport: {arguments[0]}",
        "type": "shell",
        "command": "limereport",
        "args": arguments,
        "problemMatcher": matcher,
    }
    for arguments, matcher in (
        (["report", _MODEL, _DATA], []),
        (["check", "--data", _DATA], _PROBLEM_MATCHER),
    )
]


def set_up(folder: Path, data: Path | None = None) -> dict[Path, bool]:
    """Write the project's files, and say which changed. A config or a dictionary is kept."""
    toml, schema, tasks = folder / config.FILE_NAME, folder / SCHEMA_NAME, folder / _TASKS_FILE
    wanted = {
        toml: _read(toml) if toml.exists() else _commented_config(),
        schema: json.dumps(config.config_schema(), indent=2) + "\n",
        tasks: _merged_tasks(tasks),
    }
    if data is not None:
        labels = folder / _DICTIONARY_NAME
        wanted[labels] = _read(labels) if labels.exists() else _blank_dictionary(data)
    changed = {path: text for path, text in wanted.items() if text != _read(path)}
    # Resolved, so that a link to a shared file stays a link.
    apply_changes({path.resolve(): text.encode(errors=_AS_IS) for path, text in changed.items()})
    return {path: path in changed for path in wanted}


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors=_AS_IS) if path.exists() else ""
    except OSError as error:
        raise LimeReportError(f"Cannot read {path}: {error.strerror}. Mend or move it.") from None


def _blank_dictionary(data: Path) -> str:
    from limereport.encoding.dictionary import blank_dictionary

    # The byte order mark is for Excel.
    return "\ufeff" + blank_dictionary(data)


def _merged_tasks(path: Path) -> str:
    """Return VS Code's tasks file with our tasks and their inputs added."""
    text = _read(path)
    text = text if text.strip() else '{\n  "version": "2.0.0"\n}\n'
    try:
        return add_missing(add_missing(text, "tasks", _TASKS, "label"), "inputs", _INPUTS, "id")
    except ValueError as error:
        raise LimeReportError(
            f"Cannot add tasks to {path}: {error}. Mend it, and run `limereport init` again."
        ) from None


def _commented_config() -> str:
    """Return a config file that lists every setting as a comment."""
    lines = [
        f"#:schema ./{SCHEMA_NAME}",
        "# Remove the # before a setting to use it. The values shown are the defaults.",
        "# Flags override this file, and paths are relative to it.",
    ]
    # The largest group holds what every user sets.
    for group in sorted(config.GROUPS, key=lambda group: -len(group.model_fields)):
        lines += ["", "", f"### {group.__name__}: {(group.__doc__ or '').splitlines()[0]}"]
        for name in inspect.get_annotations(group):
            field = group.model_fields[name]
            default = "" if field.default is None else _as_toml(field.default)
            lines += ["", textwrap.indent(field.description or "", "## ")]
            lines.append(f"# {config.key_of(name)} = {default}".rstrip())
    return "\n".join(lines) + "\n"


def _as_toml(value: Any) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)

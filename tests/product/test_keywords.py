"""`keywords.py` restates the options of `settings.py` for editors and type checkers.

After changing an option, run `UPDATE_GOLD=1 pytest tests/product/test_keywords.py`.
"""

import inspect
import json
import os
import textwrap
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import pytest

import limereport
from limereport.options import keywords
from limereport.options.settings import Document, Execution, Files, Redaction, Settings

DICTIONARIES = {
    "RedactionOptions": ("Report.redacted", [Redaction]),
    "AnalysisOptions": ("analyze", [Files, Settings, Execution]),
    "WritingOptions": ("Report.write", [Document, Redaction]),
}
HEAD = '''"""The keywords of the public functions, for editors and type checkers.

Generated from `settings.py` by `UPDATE_GOLD=1 pytest tests/product/test_keywords.py`.
"""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

# fmt: off
# ruff: noqa: E501
'''


def accepted(annotation, metadata=()):
    """What a caller may pass for a field, which is more than the field stores."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return accepted(inner[0], inner[1:])
    if origin in (Union, UnionType):
        return " | ".join(accepted(part, metadata) for part in inner)
    if origin is Literal:
        return f"Literal{json.dumps(inner)}"
    if origin is tuple:
        item = accepted(inner[0])
        return f"{'str' if 'Literal' in item else item} | Sequence[{item}]"
    if annotation is str and any(hasattr(rule, "func") for rule in metadata):
        return "str | int"
    return {NoneType: "None", Path: "str | PathLike[str]"}.get(annotation, annotation.__name__)


def generated():
    lines = [HEAD]
    for title, (function, groups) in DICTIONARIES.items():
        lines += [f"\nclass {title}(TypedDict, total=False):", f'    """For `{function}`."""\n']
        for group in groups:
            for name, field in group.model_fields.items():
                kind = "Any" if group is Files else accepted(field.annotation, field.metadata)
                lines.append(textwrap.indent(f'{name}: {kind}\n"""{field.description}"""', "    "))
        lines[-1] += "\n"
    return "\n".join(lines)


def test_the_keywords_are_current():
    path = Path(keywords.__file__)
    if os.environ.get("UPDATE_GOLD"):
        path.write_text(generated(), "utf-8")
    assert path.read_text("utf-8") == generated(), __doc__


def test_help_and_completion_list_every_keyword():
    for function, declared in (
        (limereport.analyze, keywords.AnalysisOptions),
        (limereport.Report.write, keywords.WritingOptions),
    ):
        parameters = inspect.signature(function).parameters
        for name in declared.__annotations__:
            assert f"\n{name} : default={parameters[name].default!r}\n" in function.__doc__


@pytest.mark.parametrize(
    ("wrong", "right"), [("trian", "train"), ("job", "jobs"), ("sed", "seed"), ("class", "class_")]
)
def test_a_misspelt_keyword_gets_the_nearest(wrong, right):
    with pytest.raises(limereport.LimeReportError, match=f"Did you mean '{right}'"):
        limereport.analyze("model", "data", **{wrong: 1})

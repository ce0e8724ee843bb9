"""How every command reads its words and lists its options."""

import warnings
from collections import Counter
from typing import Any

from typer.core import TyperCommand

from limereport.errors import LimeReportWarning
from limereport.options import settings

_FIRST, _OTHERS = "Most often needed", "LIME and SHAP"
# An option stands under the first heading that names it, and one that none names under `_OTHERS`.
_HEADINGS: dict[str, tuple[str, ...]] = {
    _FIRST: (
        *("target", "train", "id", "threshold", "adverse", "group", "dictionary", "explanations"),
        *("row", "row_id", "out", "format", "as_json"),
    ),
    "The model and the data": (
        *("class_", "output", "categorical", "text", "image", "missing", "trust"),
        *settings.Reading.model_fields,
    ),
    "Reasons": ("reasons", "together", "reference", "scale"),
    "What to analyse": ("rows", "quick", *settings.Files.model_fields, "partial_log"),
    "Hiding values": (*settings.Redaction.model_fields,),
    "Documents": (*settings.Document.model_fields,),
    _OTHERS: (),
    "Where the checks pass": (*settings.Thresholds.model_fields,),
    "Running": (*settings.Execution.model_fields, "config", "no_config", "help"),
}


class Command(TyperCommand):
    """A command that warns of a repeated flag, and groups its options under headings."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Warn of a flag that is given twice, since the parser silently keeps only the last."""
        *_, occurrences = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter(occurrences).items():
            if times > 1 and not parameter.multiple:
                name = " or ".join([*parameter.opts, *parameter.secondary_opts])
                message = f"{name} was given {times} times, and only the last counts."
                warnings.warn(message, LimeReportWarning, stacklevel=2)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the options under headings, for the commands that have many."""
        if not any(parameter.name == "samples" for parameter in self.params):
            super().format_options(ctx, formatter)
            return
        parameters = {p.name: p for p in self.get_params(ctx) if p.get_help_record(ctx)}
        arguments = [name for name, p in parameters.items() if p.param_type_name == "argument"]
        sections = {
            heading: [parameters.pop(name) for name in names if name in parameters]
            for heading, names in {"Arguments": arguments, **_HEADINGS}.items()
        }
        sections[_OTHERS] = list(parameters.values())
        for heading, listed in sections.items():
            if listed:
                with formatter.section(heading):
                    formatter.write_dl([parameter.get_help_record(ctx) for parameter in listed])

"""What a user's templates may do, and how their mistakes are told."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jinja2 import TemplateNotFound, TemplateSyntaxError
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from limereport.errors import LimeReportError
from limereport.render.text import clip

_HARMLESS_PACKAGES = ("builtins", "jinja2", "markupsafe", "limereport")


class Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's own sandbox would let paths, arrays, frames and `Report.write` reach the disk."""

    def is_safe_callable(self, obj: Any) -> bool:
        module = getattr(obj, "__module__", None) or type(getattr(obj, "__self__", obj)).__module__
        harmless = module.partition(".")[0] in _HARMLESS_PACKAGES and module != "limereport.api"
        return harmless and super().is_safe_callable(obj)


@contextmanager
def blaming_templates(overrides: Path | None) -> Iterator[None]:
    """Without overrides a failure is our own bug, and keeps its traceback."""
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
    if isinstance(error, TemplateSyntaxError):
        return f"{error.filename}, line {error.lineno}"
    # Jinja puts the templates' own lines in the traceback.
    frames = traceback.extract_tb(error.__traceback__)
    templates = [frame for frame in frames if not frame.filename.endswith((".py", ">"))]
    own = [frame for frame in templates if Path(frame.filename).is_relative_to(overrides)]
    places = [f"{frame.filename}, line {frame.lineno}" for frame in own or templates]
    return places[-1] if places else str(overrides)


def _cause(error: Exception) -> str:
    if isinstance(error, SecurityError):
        return f"the sandbox refuses this ({clip(str(error), 120)})"
    if isinstance(error, TemplateNotFound):
        return f"there is no template {error.name!r}"
    if isinstance(error, UnicodeDecodeError):
        return "a template is not UTF-8 text"
    return getattr(error, "message", None) or str(error) or type(error).__name__

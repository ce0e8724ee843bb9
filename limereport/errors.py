"""What users are meant to see when something is wrong."""

import warnings


class LimeReportError(Exception):
    """Bad input or usage. The message names the cause and the remedy."""


class LimeReportWarning(UserWarning):
    """The work was done, but something in the output needs the user's attention."""


def warn(message: str) -> None:
    """Give a `LimeReportWarning`, as if from the caller."""
    warnings.warn(message, LimeReportWarning, stacklevel=2)


def cause(error: BaseException) -> str:
    """Return another library's error as one short line."""
    text = " ".join(str(error).partition("Stack trace:")[0].split()).rstrip(".")
    return f"{type(error).__name__}: {text[:300]}".removesuffix(": ")

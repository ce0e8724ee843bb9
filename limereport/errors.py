"""What users are meant to see when something is wrong."""


class LimeReportError(Exception):
    """Bad input or usage. The message names the cause and the remedy."""


class LimeReportWarning(UserWarning):
    """The work was done, but something in the output needs the user's attention."""

"""The one error that users are meant to see."""


class LimeReportError(Exception):
    """Bad input or usage. The message names the cause and the remedy."""

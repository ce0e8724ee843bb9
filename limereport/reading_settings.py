"""Answers to files that can be read in more than one way."""

from typing import Literal

from limereport.settings import Options, option


class Reading(Options):
    """How DATA and --train are written. Needed only when a message asks for one."""

    encoding: str | None = option(
        None, "The text encoding. Default: Unicode or Windows-1252.", "NAME"
    )
    separator: str | None = option(
        None, "The character between cells, or 'tab'. Default: detected.", "CHAR", min_length=1
    )
    decimal: Literal["point", "comma"] | None = option(None, "The decimal mark. Default: detected.")
    date_format: str | None = option(
        None, "How dates are written, such as %d/%m/%Y. Default: detected.", "FORMAT"
    )


DETECT = Reading()

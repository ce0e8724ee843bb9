"""What a card shows of its row, beside the table of weights.

A stranger may have edited stored results, so these types admit nothing that a browser could run.
"""

from typing import Annotated, Literal

from pydantic import Field

from limereport.results.record import Record

# "withheld" is a main component whose direction may not be quoted.
Mark = Literal["", "raises", "lowers", "withheld"]
Position = Annotated[float, Field(ge=0, le=1)]
# "/9j/" is how the first three bytes of every JPEG read in base64.
Jpeg = Annotated[str, Field(pattern=r"^/9j/[A-Za-z0-9+/]+={0,2}$", max_length=500_000)]


class Span(Record):
    """A stretch of a passage."""

    text: str
    mark: Mark = ""


class Pin(Record):
    """A region's number, at shares of the picture's width and height."""

    number: int
    mark: Mark
    x: Position
    y: Position


class Thumbnail(Record):
    """A small copy of a picture, and the numbers of its regions."""

    jpeg: Jpeg
    pins: list[Pin] = Field(default=[])


class Picture(Record):
    """Redaction keeps a picture whole, or drops it."""

    passage: list[Span] = Field(default=[])
    thumbnails: list[Thumbnail] = Field(default=[])

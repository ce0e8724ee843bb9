"""What every stored type is made of."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict

Value = TypeVar("Value")

SAFE = object()
# A field that can never hold or betray a cell of the user's data. Redaction hides any other
# field, unless it holds further records or `redaction.py` has a filter for it.
Safe = Annotated[Value, SAFE]

HIDDEN = "(hidden)"
# A shared document names a level, a group or an extreme value only if this many rows have it.
# Fewer could point to a person. Ten is the usual smallest cell in published statistical tables.
FEWEST_ROWS_SHOWN = 10


class Record(BaseModel):
    """Stored results are data only: no field is ever run, or opened as a path."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

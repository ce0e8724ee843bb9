"""All printing goes through here, so that users' text is never read as markup or controls."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from limereport.render.text import printable

if TYPE_CHECKING:
    from rich.console import Console


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style)


def labelled(label: str, text: str, style: str = "dim", stderr: bool = False) -> None:
    console(stderr).print(label, style=style, end="")
    console(stderr).print(printable(text))


def complain(kind: str, message: str) -> None:
    labelled(f"{kind}: ", message, "bold red" if kind == "Error" else "yellow", stderr=True)


def show_paths(paths: Iterable[Path]) -> None:
    say()
    for path in paths:
        labelled("Wrote ", str(path))

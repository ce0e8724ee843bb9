"""A small table in the terminal. It never cuts a number to fit the window."""

from rich.cells import cell_len

from limereport.render.text import printable

from . import terminal


def show_columns(columns: dict[str, list[str]]) -> None:
    """A heading's > aligns its column right. A column with nothing in it is left out."""
    aligned = []
    for heading, cells in columns.items():
        if any(cells):
            texts = [printable(text) for text in (heading.removeprefix(">"), *cells)]
            width = max(map(cell_len, texts))
            pads = [" " * (width - cell_len(text)) for text in texts]
            pairs = zip(*((pads, texts) if heading.startswith(">") else (texts, pads)), strict=True)
            aligned.append([first + second for first, second in pairs])
    for position, line in enumerate(zip(*aligned, strict=True)):
        terminal.say(("  " + "  ".join(line)).rstrip(), None if position else "dim")


def show_check(name: str, outcome: str, detail: str) -> None:
    style = {"passed": "green", "failed": "red"}.get(outcome, "dim")
    terminal.labelled(f"  {name.capitalize():<10}{outcome.replace('_', ' '):<13}", detail, style)

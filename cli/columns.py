"""A small table in the terminal. It never cuts a number to fit the window."""

from rich.cells import cell_len

from limereport.render.text import printable

from . import terminal


def show_columns(columns: dict[str, list[str]]) -> None:
    """Print the columns that hold anything. A heading that starts with > aligns right."""
    aligned = []
    for heading, cells in columns.items():
        if any(cells):
            texts = [printable(text) for text in (heading.removeprefix(">"), *cells)]
            width = max(map(cell_len, texts))
            pad = str.rjust if heading.startswith(">") else str.ljust
            aligned.append([pad(text, width + len(text) - cell_len(text)) for text in texts])
    for position, line in enumerate(zip(*aligned, strict=True)):
        terminal.say(("  " + "  ".join(line)).rstrip(), None if position else "dim")


def show_check(name: str, outcome: str, detail: str) -> None:
    """Print one check's outcome, in its colour."""
    style = {"passed": "green", "failed": "red"}.get(outcome, "dim")
    terminal.labelled(f"  {name.capitalize():<10}{outcome.replace('_', ' '):<13}", detail, style)

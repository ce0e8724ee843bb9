"""`limereport verify`"""

from typing import Annotated

from limereport.options.settings import Document, Execution, Files, Settings

from . import terminal
from .check import show_outcomes
from .options import Data, Folder, Model, with_options


@with_options
def verify(
    folder: Folder,
    model: Model,
    data: Data,
    *,
    files: Files,
    settings: Annotated[Settings, ("trust",)],
    execution: Annotated[Execution, ("jobs",)],
    document: Annotated[Document, ("templates",)],
) -> None:
    """Check a folder against the model and the data, and exit 1 if they differ."""
    from limereport.verify.verification import LIMITS, verify_results

    from .progress import watching

    with watching() as observer:
        outcomes = verify_results(
            folder, model, data, files, settings.trust, document.templates, execution.jobs, observer
        )
    show_outcomes(outcomes)
    terminal.say(LIMITS)
    skipped = any(outcome.status == "skip" for outcome in outcomes)
    terminal.say("Verified" + (", but for the checks skipped." if skipped else "."), "bold")

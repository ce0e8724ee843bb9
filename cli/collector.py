"""Python's cycle collector, which would spend a tenth of a command's time on imported modules."""

import gc


def pause() -> None:
    gc.disable()


def resume() -> None:
    """Before many model calls, which may leave large cycles. What is loaded by now is exempt."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()

"""Runs the command line in this process, as a user would see it."""

import sys
from typing import NamedTuple

import pytest
from limereport.cli.main import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def run_command(capsys, *words):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["limereport", *map(str, words)])
        main()
    return Outcome(stop.value.code, *capsys.readouterr())

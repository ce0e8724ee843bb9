"""A folder that cannot be written to is refused before any work is done."""

import os

import pytest

from limereport.errors import LimeReportError
from limereport.output.staging import check_writable


def test_a_folder_that_windows_denies_is_refused_at_the_first_attempt(tmp_path, monkeypatch):
    attempts = []

    def deny(path, *_):
        attempts.append(path)
        assert len(attempts) == 1
        raise PermissionError(13, "Access is denied")

    with monkeypatch.context() as patch, pytest.raises(LimeReportError, match="Access is denied"):
        # Windows reports any folder as writable, and `tempfile` then retries each denial.
        patch.setattr("tempfile._os", type("Windows", (), vars(os) | {"name": "nt", "open": deny}))
        patch.setattr(os, "open", deny)
        check_writable(tmp_path / "report")


def test_the_check_leaves_nothing_behind(tmp_path):
    check_writable(tmp_path / "new" / "report")
    assert list(tmp_path.iterdir()) == []

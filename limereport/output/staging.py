"""Changes a set of files, all or none: each is staged beside its place, then all are moved."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from limereport.errors import LimeReportError

# Chunks may be lazy, so that a large file is never held in memory.
Content = bytes | Iterable[bytes]
_WORKING = ".limereport-tmp"


class Staging:
    """Writes and removals that wait to be carried out, in order, when `staging` ends."""

    def __init__(self) -> None:
        self._steps: list[tuple[Path, bool]] = []  # each path, and whether it is written

    def change(self, path: Path, content: Content | None, *, first: bool = False) -> Path:
        """Stage this content for the path, or its removal if None, and return the staged file."""
        with explaining_failure(path):
            _keep_old(path)
            if content is not None:
                _stage(path, content)
        self._steps.insert(0 if first else len(self._steps), (path, content is not None))
        return _working(path, "new")

    def carry_out(self) -> None:
        """Move the staged files into place. If one move fails, undo all of them."""
        touched = set()
        with ExitStack() as undo:
            for path, is_written in self._steps:
                if path not in touched:
                    touched.add(path)
                    undo.callback(_restore, path)
                with explaining_failure(path):
                    if is_written:
                        _working(path, "new").replace(path)
                    else:
                        path.unlink(missing_ok=True)
            undo.pop_all()


@contextmanager
def staging(folders: Iterable[Path]) -> Iterator[Staging]:
    """Lock these folders. An error inside the block, or among the moves, changes nothing."""
    staged, by_real_path = Staging(), {folder.resolve(): folder for folder in folders}
    with ExitStack() as stack:
        # In one order, so that two runs never wait for each other.
        for real, folder in sorted(by_real_path.items()):
            with explaining_failure(folder):
                stack.enter_context(_locked(real))
        yield staged
        staged.carry_out()


def apply_changes(changes: Mapping[Path, Content | None]) -> None:
    """Give each path its content, in order, or remove it where that is None."""
    with staging(path.parent for path in changes) as staged:
        for path, content in changes.items():
            staged.change(path, content)


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written to. Nothing is left in it."""
    with explaining_failure(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        # On Windows, `tempfile` takes a denial for a name that is in use, and retries 2³¹ times.
        probe = _working(nearest / uuid4().hex, "probe")
        probe.touch(exist_ok=False)
        probe.unlink(missing_ok=True)


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into a message for the user."""
    try:
        yield
    except OSError as error:
        raise LimeReportError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed. "
            "Choose a folder that you may write to and that has room."
        ) from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Create the folder, keep other runs out of it, and leave no working file in it."""
    with ExitStack() as stack:
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(_remove_if_empty, folder)
        if sys.platform != "win32":
            import fcntl

            # Without a lock, another run's staged files would pass for leftovers.
            with suppress(OSError):  # some network drives have no locks
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        _remove_working_files(folder)
        stack.callback(_remove_working_files, folder)
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _working(path: Path, role: str) -> Path:
    """Return the hidden file beside `path` that holds its new or its old content."""
    return path.with_name(f".{path.name}.{role}{_WORKING}")


def _remove_working_files(folder: Path) -> None:
    for path in folder.glob(f".*{_WORKING}"):
        with suppress(OSError):
            path.unlink()


def _keep_old(path: Path) -> None:
    if path.exists() and not _working(path, "old").exists():
        try:
            _working(path, "old").hardlink_to(path)
        except OSError:  # not every file system has hard links
            shutil.copy2(path, _working(path, "old"))


def _stage(path: Path, content: Content) -> None:
    staged = _working(path, "new")
    with staged.open("xb") as file:
        if path.exists():
            with suppress(OSError):  # nor has every one modes
                shutil.copymode(path, staged)
        file.writelines([content] if isinstance(content, bytes) else content)
        file.flush()
        # A full disk may only show here.
        os.fsync(file.fileno())


def _restore(path: Path) -> None:
    old = _working(path, "old")
    with suppress(OSError):
        if old.exists():
            old.replace(path)
        else:
            path.unlink()

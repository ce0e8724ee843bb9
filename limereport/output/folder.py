"""Writes a set of files, all or none: each is staged beside its place, then all are moved."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from limereport.errors import LimeReportError
from limereport.output.ownership import refuse_foreign, stamped

# Chunks are drawn only while their file is staged.
Content = bytes | Iterable[bytes]
_WORKING = ".limereport-tmp"


def write_files(folder: Path, files: Mapping[str, Content]) -> list[Path]:
    """Write our own files. One of the same name that is not ours is refused."""
    changes = own_files(folder, files)
    apply_changes(changes)
    return list(changes)


def own_files(folder: Path, files: Mapping[str, Content]) -> dict[Path, Content]:
    """The changes that `write_files` makes."""
    check_folder(folder, files)
    return {
        folder / name: stamped(folder / name, content) if isinstance(content, bytes) else content
        for name, content in files.items()
    }


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which these files cannot be written. Creates nothing."""
    with explaining_failure(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        TemporaryFile(dir=nearest).close()
        for name in names:
            refuse_foreign(folder / name)


def apply_changes(changes: Mapping[Path, Content | None]) -> None:
    """Give each path its content, in order, or remove it where that is None."""
    with ExitStack() as stack:
        # In one order, so that two runs never wait for each other.
        for folder in sorted({path.parent.resolve() for path in changes}):
            with explaining_failure(folder):
                stack.enter_context(_working_in(folder))
        for path, content in changes.items():
            with explaining_failure(path):
                _keep_old(path)
                if content is not None:
                    _stage(path, content)
        with ExitStack() as undo:
            for path, content in changes.items():
                undo.callback(_restore, path)
                with explaining_failure(path):
                    if content is None:
                        path.unlink(missing_ok=True)
                    else:
                        _working(path, "new").replace(path)
            undo.pop_all()


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LimeReportError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed. "
            "Choose a folder that you may write to and that has room."
        ) from None


@contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            # Without a lock, another run's staged files would pass for leftovers.
            with suppress(OSError):  # some network drives have no locks
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        _sweep(folder)
        stack.callback(_sweep, folder)
        yield


def _working(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}{_WORKING}")


def _sweep(folder: Path) -> None:
    for path in folder.glob(f".*{_WORKING}"):
        with suppress(OSError):
            path.unlink()


def _keep_old(path: Path) -> None:
    if path.exists():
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

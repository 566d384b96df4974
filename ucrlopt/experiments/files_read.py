"""The files that a run reads. An agent's digest cannot show its data, or the modules that it imports late."""

import functools
import hashlib
import importlib.util
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from pathlib import Path
from typing import Any

from .identity import PACKAGE_FOLDER
from .user_code import INSTALLED

_SYSTEM_FOLDERS = ("/etc/", "/proc/", "/run/secrets/", "/sys/", "/usr/lib/", "/usr/share/")
_IGNORED_FOLDERS = (*INSTALLED, f"{PACKAGE_FOLDER}{os.sep}", *_SYSTEM_FOLDERS)
_NUMBA_CACHES = (".nbi", ".nbc")
_TIMESTAMP_SECONDS = 2
"""The coarsest resolution of a file system's timestamps."""


class OpenedFiles:
    """The user's files that one run opened.

    Args:
        ignored: Paths to leave out.

    Attributes:
        written: The paths of those that it wrote or replaced.
    """

    def __init__(self, ignored: Collection[str]) -> None:
        self.written: set[str] = set()
        self._ignored = ignored
        self._read: dict[tuple[str, str], None] = {}

    def read(self) -> tuple[tuple[str, str], ...]:
        """The path and digest of each file that it read and did not write, once for each content it had."""
        return tuple((path, digest) for path, digest in self._read if path not in self.written)

    def note_read(self, path: str) -> None:
        if path in self.written or path in self._ignored or not _is_users_file(path):
            return
        if digest := Context().run(file_digest, path):  # In an empty context, opening it is not noted.
            self._read[path, digest] = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note the files that this thread opens meanwhile."""
        _add_audit_hook()
        token = _opened.set(self)
        try:
            yield
        finally:
            _opened.reset(token)


_opened: ContextVar[OpenedFiles | None] = ContextVar("opened", default=None)


def unwatched(progress: Callable[[int], object]) -> Callable[[int], object]:
    """The same function, but an `OpenedFiles.watching` that begins later does not see what it opens."""
    context = copy_context()
    return lambda steps: context.run(progress, steps)


def file_digest(path: str) -> str | None:
    """The SHA-256 digest of a regular file, or None if there is no such file."""
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            status = Path(path).stat()
            # A file that has just changed can change again and keep its timestamps.
            is_recent = time.time() - max(status.st_mtime, status.st_ctime) < _TIMESTAMP_SECONDS
            digest = _digest.__wrapped__ if is_recent else _digest
            return digest(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return None


@functools.lru_cache(maxsize=4096)
def _digest(path: str, status: tuple[int, ...]) -> str:
    """A file is read again only when its ``status`` has changed."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_users_file(path: str) -> bool:
    """Hidden files and folders hold settings, passwords and caches, unless the user is working inside one."""
    if path.startswith(_IGNORED_FOLDERS) or path.endswith(_NUMBA_CACHES):
        return False
    hidden = [part for part in (Path(path), *Path(path).parents) if part.name.startswith(".")]
    return all(Path.cwd().is_relative_to(part) for part in hidden)


@functools.cache
def _add_audit_hook() -> None:
    """An audit hook cannot be removed, so a process adds just one."""
    sys.addaudithook(_note_event)


def _note_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in {"open", "os.rename"} or (opened := _opened.get()) is None:
        return
    # An error here would be raised by the user's own call. A file descriptor, for one, is no path.
    with suppress(OSError, TypeError, ValueError):
        if event == "os.rename":
            _, destination, *_ = arguments
            opened.written.add(_absolute(destination))
            return
        file, _, flags = arguments
        if flags & (os.O_WRONLY | os.O_RDWR):
            opened.written.add(_absolute(file))
        else:
            opened.note_read(_source_of(_absolute(file)))


def _absolute(file: str | bytes | os.PathLike[str]) -> str:
    return os.path.abspath(os.fsdecode(file))  # noqa: PTH100


def _source_of(path: str) -> str:
    """An import may open a module's cached bytecode in place of its source."""
    with suppress(ValueError):
        return importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    return path

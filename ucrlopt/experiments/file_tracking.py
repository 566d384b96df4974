"""Recording which of the user's files a run opens.

An agent's fingerprint cannot show the data that it reads while it plays, nor a module that it imports inside
a function. So a stored run also records the digest of each file that it read. Python reports every ``open``
and rename to an audit hook (`sys.addaudithook`), and the hook passes it to the `FileTracker` that is active
in the calling thread.

A file that the run writes is taken to be a log or a cache. It is not counted as an input.
"""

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
from typing import Any, NamedTuple

from .user_code import is_user_file

_TIMESTAMP_RESOLUTION_SECONDS = 2
"""The coarsest resolution that a file system's timestamps have."""


class InputFile(NamedTuple):
    """The absolute path of a file that a run read, and the SHA-256 digest of its content at that time."""

    path: str
    digest: str


class FileTracker:
    """A record of the user's files that one run opens.

    Args:
        ignored: The paths of files not to count as inputs.

    Attributes:
        written: The paths of the files that were written or replaced.
    """

    def __init__(self, ignored: Collection[str]) -> None:
        self.written: set[str] = set()
        self._ignored = ignored
        self._read: dict[InputFile, None] = {}  # A set that keeps its order.

    @contextmanager
    def tracking(self) -> Iterator[None]:
        """Record the files that this thread opens until the context ends."""
        _install_audit_hook()
        token = _active_tracker.set(self)
        try:
            yield
        finally:
            _active_tracker.reset(token)

    def inputs(self) -> tuple[InputFile, ...]:
        """Return the files that were read and not written. A file that changed is listed for each content."""
        return tuple(file for file in self._read if file.path not in self.written)

    def record_read(self, path: str) -> None:
        """Record that a file is being opened for reading, if it counts as an input."""
        if path in self.written or path in self._ignored or not is_user_file(path):
            return
        # Hashing opens the file again. No tracker is active in an empty context, so that does not recurse.
        digest = Context().run(file_digest, path)
        if digest is not None:
            self._read[InputFile(path=path, digest=digest)] = None


_active_tracker: ContextVar[FileTracker | None] = ContextVar("active_tracker", default=None)


def without_tracking(progress: Callable[[int], object]) -> Callable[[int], object]:
    """Wrap a progress callback, so that the files which it opens during a run are not counted as the run's.

    Call this before tracking starts. The callback then runs in the present context, which has no tracker.
    """
    context = copy_context()
    return lambda steps: context.run(progress, steps)


def file_digest(path: str) -> str | None:
    """Return the SHA-256 digest of a regular file, or None if there is no such file or it cannot be read."""
    try:
        if not Path(path).is_file():
            return None
        status = Path(path).stat()
        age = time.time() - max(status.st_mtime, status.st_ctime)
        if age < _TIMESTAMP_RESOLUTION_SECONDS:
            # A file that has only just changed can change again and keep its timestamps.
            return _hash_file(path)
        return _hash_file_once(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except (OSError, ValueError):
        return None


@functools.lru_cache(maxsize=4096)
def _hash_file_once(path: str, status: tuple[int, ...]) -> str:
    """Return a file's digest. ``status`` is only a cache key, so that a changed file is hashed again."""
    return _hash_file(path)


def _hash_file(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def _install_audit_hook() -> None:
    """Install the hook once in this process. Python has no way to remove one."""
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in {"open", "os.rename"}:
        return
    tracker = _active_tracker.get()
    if tracker is None:
        return
    # An error here would break the user's call. For example, open() may be given a descriptor, with no path.
    with suppress(OSError, TypeError, ValueError):
        if event == "os.rename":
            _, destination, *_ = arguments
            tracker.written.add(_absolute_path(destination))
            return
        file, _, flags = arguments
        if flags & (os.O_WRONLY | os.O_RDWR):
            tracker.written.add(_absolute_path(file))
        else:
            tracker.record_read(_source_path(_absolute_path(file)))


def _absolute_path(file: str | bytes | os.PathLike[str]) -> str:
    # Unlike Path.resolve, this does not follow links.
    return os.path.abspath(os.fsdecode(file))  # noqa: PTH100


def _source_path(path: str) -> str:
    """Return the source of a module's cached bytecode, which an import may open instead, or else ``path``."""
    if path.endswith(".pyc"):
        with suppress(ValueError):
            return importlib.util.source_from_cache(path)
    return path

"""One line on standard error that says how far a long call has come."""

import os
import shutil
import sys
import threading
import time
from typing import Self

from .text import printable

_DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 0.25

_line_lock = threading.Lock()
"""Held by the outermost `Progress`, which alone draws."""


class Progress:
    """A context manager that shows a progress line, once its work has taken two seconds.

    The line appears in a terminal or a notebook, and is never written to a pipe or a file. Set the
    environment variable ``UCRLOPT_PROGRESS=0`` to turn it off. If several of these contexts are nested, only
    the outermost is shown.

    Args:
        label: What is being done.
        total: How much there is to do, if that is known.

    Examples:
        >>> import ucrlopt as uo
        >>> with uo.Progress("Solving", total=3) as progress:
        ...     for size in (4, 5, 6):
        ...         solution = uo.solve(f"riverswim:{size}")
        ...         progress.advance()
    """

    def __init__(self, label: str, total: float | None = None) -> None:
        self._label = label
        self._total = total
        self._done = 0.0
        self._note = ""
        self._start_time = 0.0
        self._drawing_thread: threading.Thread | None = None

    def advance(self, amount: float = 1) -> None:
        """Count more work as done."""
        self._done += amount

    def show(self, *, done: float | None = None, total: float | None = None, note: str | None = None) -> None:
        """Set the amount of work done, the total amount, or a short note to show on the line."""
        if done is not None:
            self._done = done
        if total is not None:
            self._total = total
        if note is not None:
            self._note = note

    def __enter__(self) -> Self:
        if _should_draw() and _line_lock.acquire(blocking=False):
            self._start_time = time.monotonic()
            self._ended = threading.Event()
            # A thread draws, so that the line is updated while compiled code runs.
            self._drawing_thread = threading.Thread(target=self._draw, daemon=True)
            self._drawing_thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._drawing_thread is None:
            return
        try:
            self._ended.set()
            self._drawing_thread.join()
        finally:
            self._drawing_thread = None
            _line_lock.release()

    def _draw(self) -> None:
        widest = 0  # The longest line so far, which is 0 until the first is drawn.
        while not self._ended.wait(_REDRAW_SECONDS if widest else _DELAY_SECONDS):
            line = self._line(time.monotonic() - self._start_time)[: shutil.get_terminal_size().columns - 1]
            widest = max(widest, len(line))
            print(line.ljust(widest), end="\r", file=sys.stderr, flush=True)
        if widest:
            print(" " * widest, end="\r", file=sys.stderr, flush=True)

    def _line(self, seconds: float) -> str:
        parts = [f"{seconds:.0f} s"]
        if self._total and self._done:
            share = min(self._done / self._total, 1)
            parts = [f"{share:.0%}", *parts, f"about {seconds * (1 - share) / share:,.0f} s left"]
        elif self._done:
            parts.insert(0, f"{self._done:,.0f}")
        if self._note:
            parts.append(self._note)
        return printable(f"{self._label}: {', '.join(parts)}").replace("\n", " ")


def _should_draw() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    return (in_notebook or on_terminal) and os.environ.get("UCRLOPT_PROGRESS") != "0"

"""The message that says why a first run is slow.

Both the command line and a study's worker processes print it. It has a module of its own so that a command
can import it without importing the rest of this package.
"""

import sys

from numba.core import event

COMPILE_EVENT = "numba:compile"
"""numba sends this event when it compiles a function, but not when it loads one from its disk cache."""


class CompileNotice(event.Listener):  # type: ignore[misc]
    """A listener for `COMPILE_EVENT` that prints one line when the first function of ucrlopt is compiled."""

    def __init__(self) -> None:
        self._has_printed = False

    def on_start(self, compilation: event.Event) -> None:
        module = str(compilation.data["dispatcher"].py_func.__module__)
        if module.startswith("ucrlopt") and not self._has_printed:
            self._has_printed = True
            print("Compiling, which takes some seconds. Later runs reuse the result.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        """Do nothing. numba requires this method."""

"""Saying why a first run is slow."""

import sys
from typing import Any

from numba.core import event


class CompileNotice(event.Listener):  # type: ignore[misc]
    """Listens to ``numba:compile``, which loading from the disk cache does not raise, and speaks once."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("ucrlopt"):
            self.said = True
            print("Compiling, which takes some seconds. Later runs reuse the result.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass

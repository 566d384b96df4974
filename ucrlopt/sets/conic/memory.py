"""What is worked out once for a set, and kept for as long as the set states the same constraints."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from .statement import Statement
from .tape import Tape

_Kept = TypeVar("_Kept")


class Memory(Generic[_Kept]):
    """``build(convex_set, tape)``, called again only when the set's statement has changed.

    ``constraints`` may read anything, so the only way to see a change is to call it again and compare what it
    returns. The result is kept beside the set and not on it, because a solved problem cannot be pickled.
    """

    def __init__(self, build: Callable[[Any, Tape], _Kept]) -> None:
        self._build = build
        self._kept: dict[int, tuple[Hashable, _Kept]] = {}

    def __call__(self, convex_set: Any, statement: Statement | None = None) -> _Kept:
        """A caller that has just made the set's `Statement` may pass it."""
        tape = Tape(statement or Statement(convex_set))
        known = self._kept.get(id(convex_set))
        if known is not None and known[0] == tape.key:
            return known[1]
        built = self._build(convex_set, tape)
        if known is None:
            weakref.finalize(convex_set, self._kept.pop, id(convex_set), None)
        self._kept[id(convex_set)] = tape.key, built
        return built

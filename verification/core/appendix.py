"""Finding the claims in a user's file. They are told from its helpers by reading, with no call of either."""

import ast
import functools
import types
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..claims.claim import Claim, claim
from .kinds import Kind, kind_of, parameter_names
from .report import Report

_OTHER_PARTS = {"counts", "successes", "mean", "means", "rewards", "stream", "samples", "center", "centre"}
"""A first parameter with one of these names shows a rule, an interval or a set, though it returns a pair."""


class Appendix(NamedTuple):
    """A file's claims in its order, and for each other public function why it is none."""

    claims: dict[str, Claim]
    skipped: dict[str, str]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Unchecked(Report):
    """Stands for the report on a claim that could not be checked as it is stated."""

    reason: str

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield "why", self.reason


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """What lies within a function, but not within the functions that it defines."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.Lambda):
            yield child
            yield from _own_nodes(child)


class _Source:
    """A file's functions, by the line that their code starts on."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self._names = names
        tree = ast.parse(Path(names["__file__"]).read_bytes())
        self._functions: dict[int, ast.FunctionDef | ast.Lambda] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
                self._functions.setdefault(first, node)

    def node(self, value: Any) -> ast.FunctionDef | ast.Lambda | None:
        """The definition of a function, if that is in the file."""
        if isinstance(value, functools.partial):
            return self.node(value.func)
        if hasattr(value, "__wrapped__"):
            return self.node(value.__wrapped__)
        if isinstance(value, types.FunctionType) and value.__globals__ is self._names:
            return self._functions.get(value.__code__.co_firstlineno)
        return None

    def returns_sides(self, value: Any, depth: int = 8) -> bool:
        """Whether a function returns a tuple, or what another that does returns."""
        if isinstance(value, Claim):
            return True
        if (function := self.node(value)) is None:
            return False
        nodes = list(_own_nodes(function))

        def is_sides(result: ast.AST | None, depth: int) -> bool:
            match result if depth else None:
                case ast.Tuple(elts=[_, _, *_]) | ast.List(elts=[_, _, *_]):
                    return True
                case ast.IfExp(body=first, orelse=second):
                    return is_sides(first, depth) or is_sides(second, depth)
                case ast.Call(func=ast.Name(id=name)):
                    return self.returns_sides(self._names.get(name), depth - 1)
                case ast.Name(id=name):
                    given = (
                        n for n in nodes if isinstance(n, ast.Assign) and ast.unparse(n.targets[0]) == name
                    )
                    return any(is_sides(assignment.value, depth - 1) for assignment in given)
            return False

        if isinstance(function, ast.Lambda):
            return is_sides(function.body, depth)
        return any(is_sides(node.value, depth) for node in nodes if isinstance(node, ast.Return))


def _stated(name: str, value: Any) -> Iterator[tuple[str, Claim]]:
    """The `Claim` under a name, or those in a list or a dict."""
    if isinstance(value, Claim):
        yield name, value
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    yield from ((item.name, item) for item in items if isinstance(item, Claim))


def _other_kind(value: Any) -> Kind | None:
    """What a function is, if its first parameter shows that it is no claim."""
    kind = kind_of(value) if _OTHER_PARTS.intersection(parameter_names(value)[:1]) else None
    return None if kind in ("claim", "tail") else kind


def _claims_in(name: str, value: Any, source: _Source) -> list[tuple[str, Claim]]:
    if stated := list(_stated(name, value)):
        return stated
    is_claim = source.returns_sides(value) and parameter_names(value) and not _other_kind(value)
    return [(name, claim(value, name=name))] if is_claim else []


def _add(claims: dict[str, Claim], entries: Iterable[tuple[str, Claim]]) -> dict[str, Claim]:
    """Each claim once, under a label of its own."""
    for label, entry in entries:
        if not any(entry is known for known in claims.values()):
            claims[f"{label} ({len(claims) + 1})" if label in claims else label] = entry
    return claims


def claims_named(names: Mapping[str, Any], name: str) -> dict[str, Claim]:
    """The claims under one of a file's names, as `appendix` reads them. There may be none."""
    return _add({}, _claims_in(name, names[name], _Source(names)))


def appendix(names: Mapping[str, Any]) -> Appendix:
    """The claims among a file's globals: each public `Claim`, and each public function that returns sides."""
    source = _Source(names)
    public = {name: value for name, value in names.items() if not name.startswith("_")}
    stated = [entry for name, value in public.items() for _, entry in _stated(name, value)]
    parts = [part for entry in stated for part in (entry.function, entry.assume)]
    found = Appendix({}, {})
    for name, value in public.items():
        if any(value is part for part in parts):
            continue
        if entries := _claims_in(name, value, source):
            _add(found.claims, entries)
        elif source.node(value) is not None and (kind := _other_kind(value)):
            found.skipped[name] = f"it is a {kind}, which FILE.py:{name} checks"
        elif source.node(value) is not None:
            found.skipped[name] = "it does not return (lhs, rhs)"
    return found

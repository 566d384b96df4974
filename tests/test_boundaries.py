"""Packages meet through plain names, and no modules import each other in a circle."""

import ast
import graphlib
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest

import ucrlopt

ROOT = Path(__file__).parents[1]
OF_OTHER_LIBRARIES = {"_asdict", "_fields", "_make", "_replace", "_exit", "_mpf_"}
MAY_REACH_INTO_NUMBA = "ucrlopt._util.jit"


def modules(root):
    """Each module's tree, by its dotted name. A package is named with its ``__init__``."""
    paths = [path for top in ("ucrlopt", "verification") for path in root.glob(f"{top}/**/*.py")]
    return {".".join(p.relative_to(root).with_suffix("").parts): ast.parse(p.read_bytes()) for p in paths}


def package(module):
    parts = module.split(".")
    return ".".join(parts[:2]) if parts[0] == "ucrlopt" and len(parts) > 2 else parts[0]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def is_open(source, name):
    """Whether `verification` may import this from ucrlopt: a public name, or a helper from ``_util``."""
    if source == "ucrlopt":
        return name in ("", *ucrlopt.__all__)
    return source == "ucrlopt.oracle" or source.startswith("ucrlopt._util.")


def imports(module, tree):
    """(source module, name) for every import, wherever it stands."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from ((source, alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)


def defined(tree):
    """The attributes that a module's classes define, and its own top-level names."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_own(node):
            yield node.attr


def is_own(attribute):
    return isinstance(attribute.value, ast.Name) and attribute.value.id in ("self", "cls")


def reaches(root):
    trees, owned = modules(root), defaultdict(set)
    for module, tree in trees.items():
        owned[package(module)].update(defined(tree))
    for module, tree in trees.items():
        known = owned[package(module)] | OF_OTHER_LIBRARIES
        for node in ast.walk(tree):
            private = isinstance(node, ast.Attribute) and is_private(node.attr)
            if private and node.attr not in known and module != MAY_REACH_INTO_NUMBA:
                yield f"{module}:{node.lineno} .{node.attr}"
        for source, name in imports(module, tree):
            if source.partition(".")[0] not in ("ucrlopt", "verification"):
                continue
            if (
                module.startswith("verification")
                and source.startswith("ucrlopt")
                and not is_open(source, name)
            ):
                yield f"{module} imports {source}.{name}"
            elif is_private(name) and source in trees and package(source) != package(module):
                yield f"{module} imports {name} from {source}"


def check_no_circle(root):
    trees, needs = modules(root), defaultdict(set)
    for module, tree in trees.items():
        for source, name in imports(module, tree):
            candidates = f"{source}.{name}", source, f"{source}.__init__"
            needs[module].update([found for found in candidates if found in trees][:1])
    graphlib.TopologicalSorter(needs).prepare()


def test_no_package_reaches_for_anothers_private_names():
    assert list(reaches(ROOT)) == []


def test_no_modules_import_each_other_in_a_circle():
    check_no_circle(ROOT)


def test_planted_faults_are_caught(tmp_path):
    planted = {
        "ucrlopt/a/_one.py": "class A:\n    _x = 1\ndef _f():\n    from ..b._two import g",
        "ucrlopt/b/_two.py": "from ..a._one import A, _f\ndef g(): return A()._x",
        "verification/_three.py": "from ucrlopt.a._one import A",
    }
    for name, text in planted.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert len(list(reaches(tmp_path))) == 3
    with pytest.raises(graphlib.CycleError):
        check_no_circle(tmp_path)

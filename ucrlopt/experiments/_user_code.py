"""Objects in users' own files, named as ``FILE.py:NAME``."""

import functools
import hashlib
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from .._errors import InputError
from .._names import look_up


def is_user_code(spec: Any) -> bool:
    return isinstance(spec, str) and (".py:" in spec or spec.endswith(".py"))


def load_object(spec: str) -> Any:
    """Run the file, as an import would, and return what it calls NAME. It may import its neighbours."""
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") or not name:
        raise InputError(f"{spec!r} must name a file and something in it, as FILE.py:NAME")
    path = Path(file).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    names = vars(_module(path, source))
    if name in names:
        return names[name]
    offered = {
        key: value
        for key, value in names.items()
        if not key.startswith("_") and not isinstance(value, types.ModuleType)
    }
    return look_up(name, offered, f"name in {file},")


def describe(error: BaseException, path: Path | None = None) -> str:
    """An exception on one line, with the last line of ``path`` that it passed through."""
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")


@functools.cache
def _module(path: Path, source: bytes) -> types.ModuleType:
    module = types.ModuleType(f"_user_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    before = set(sys.modules)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path.name} could not be run: {describe(error, path)}") from error
    # Workers may not see this folder, so its code travels with each run.
    cloudpickle.register_pickle_by_value(module)
    for name in set(sys.modules) - before - {"ucrlopt", "verification"}:
        origin = getattr(sys.modules[name], "__file__", None) if "." not in name else None
        if origin in (str(path.parent / f"{name}.py"), str(path.parent / name / "__init__.py")):
            cloudpickle.register_pickle_by_value(sys.modules[name])
    return module

"""Objects in users' own files, named as ``FILE.py:NAME``."""

import functools
import hashlib
import site
import sys
import sysconfig
import traceback
import types
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from .._errors import InputError
from .._names import look_up

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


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


def is_installed(module: str | None) -> bool:
    """Whether a module belongs to Python, to this package or to an installed one, and so not to the user."""
    package = str(module).partition(".")[0]
    file = "" if package == "__main__" else getattr(sys.modules.get(package), "__file__", None) or ""
    return package == "ucrlopt" or package in sys.stdlib_module_names or file.startswith(_INSTALLED)


def _frames(error: BaseException) -> list[tuple[traceback.FrameSummary, bool]]:
    """Each frame, and whether it is the user's. Copied code has lost its file's name, but not its globals."""
    return [
        (
            traceback.FrameSummary(
                frame.f_globals.get("__file__") or frame.f_code.co_filename, line, frame.f_code.co_name
            ),
            not is_installed(frame.f_globals.get("__name__")),
        )
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]


def describe(error: BaseException) -> str:
    """An exception on one line, with the last line of the user's code that it passed through."""
    places = [f" ({Path(frame.filename).name}, line {frame.lineno})" for frame, own in _frames(error) if own]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"


def trace(error: BaseException) -> str:
    frames = traceback.format_list([frame for frame, _ in _frames(error)])
    return "".join([*frames, *traceback.format_exception_only(error)])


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
        raise InputError(f"{path.name} could not be run: {describe(error)}") from error
    # Workers may not see this folder, so its code travels with each run.
    cloudpickle.register_pickle_by_value(module)
    for name in set(sys.modules) - before - {"ucrlopt", "verification"}:
        origin = getattr(sys.modules[name], "__file__", None) if "." not in name else None
        if origin in (str(path.parent / f"{name}.py"), str(path.parent / name / "__init__.py")):
            cloudpickle.register_pickle_by_value(sys.modules[name])
    return module

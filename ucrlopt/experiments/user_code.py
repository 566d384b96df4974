"""Objects in users' own files, named as ``FILE.py:NAME``."""

import importlib
import site
import sys
import sysconfig
import traceback
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .._util.errors import InputError
from .._util.names import look_up

INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


class _Loaded(NamedTuple):
    module: types.ModuleType
    sources: dict[Path, bytes]  # Of the file and of the neighbours that it imported.

    def is_current(self) -> bool:
        return all(path.is_file() and path.read_bytes() == text for path, text in self.sources.items())


_loaded: dict[Path, _Loaded] = {}


def is_user_code(spec: Any) -> bool:
    return isinstance(spec, str) and (".py:" in spec or spec.endswith(".py"))


def load_names(file: str) -> dict[str, Any]:
    """Run the file, as an import would, and return its names. It may import its neighbours."""
    path = Path(file).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if path not in _loaded or not _loaded[path].is_current():
        _loaded[path] = _run(path, source)
    return vars(_loaded[path].module)


def load_object(spec: str) -> Any:
    """What a file calls NAME."""
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") or not name:
        raise InputError(f"{spec!r} must name a file and something in it, as FILE.py:NAME")
    names = load_names(file)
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
    return (
        package in ("ucrlopt", "verification")
        or package in sys.stdlib_module_names
        or file.startswith(INSTALLED)
    )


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


def folders_of(files: Iterable[str]) -> tuple[Path, ...]:
    """The folders of those files that came in through `load_object`."""
    paths = set(map(Path, files))
    return tuple(sorted({path.parent for path, loaded in _loaded.items() if paths & loaded.sources.keys()}))


@contextmanager
def beside(folder: Path) -> Iterator[dict[Path, bytes]]:
    """Meanwhile, imports find this folder's modules. Afterwards they are gone, so that no other file's do.

    Yields a dict that is filled at the end with the sources of what was imported.
    """
    names = {entry.stem for entry in folder.glob("*") if entry.suffix == ".py" or entry.is_dir()}
    names = {name for name in names if name != "__main__" and not is_installed(name)}

    def namesakes() -> dict[str, Path]:
        found = [(name, m) for name, m in list(sys.modules.items()) if name.partition(".")[0] in names]
        return {name: Path(getattr(module, "__file__", None) or "") for name, module in found}

    foreign = [name for name, file in namesakes().items() if not file.is_relative_to(folder)]
    hidden = {name: sys.modules.pop(name) for name in foreign}
    shared, sources = namesakes(), dict[Path, bytes]()
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield sources
    finally:
        sys.path.remove(str(folder))
        for name, file in namesakes().items():
            if name not in shared and not is_installed(name):
                del sys.modules[name]
                sources.update({file: file.read_bytes()} if file.is_file() else {})
        sys.modules.update(hidden)


def _run(path: Path, source: bytes) -> _Loaded:
    # numba's disk cache remembers a function's module by name, so that is the name that an import gives.
    name = f"_user_{path.stem}" if is_installed(path.stem) or path.stem == "__main__" else path.stem
    module = types.ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:  # For imports inside functions.
        sys.path.append(str(path.parent))
    with beside(path.parent) as sources:
        imported = sys.modules.get(name)
        sys.modules[name] = module
        try:
            exec(compile(source, path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{path.name} could not be run: {describe(error)}") from error
        finally:
            if imported:
                sys.modules[name] = imported
    return _Loaded(module, sources | {path: source})

"""What counts as the user's code, how it is loaded from a file, and how an error in it is reported.

The *user's code* is every module that does not belong to Python, to ucrlopt or to an installed package. It
can change without any version number changing. So a study fingerprints it, sends it to workers whole, and
records the files that it reads. `is_user_module` and `is_user_file` decide what is the user's.

A *file spec*, ``FILE.py:NAME``, names an object in one of the user's files. The file is executed as an import
would execute it, and it may import its *neighbours*, the modules in its own folder. Neither the file nor its
neighbours stay in ``sys.modules``. So two files can each have a neighbour called ``params``, and an edit to
any of them is seen the next time that the file is loaded.
"""

import importlib
import inspect
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple, TypeGuard

from .._util.errors import InputError
from .._util.names import look_up
from ..sets.base import ConvexSet

PACKAGE_FOLDER = Path(__file__).parents[1]
"""The folder that holds ucrlopt's own source."""

_INSTALLED_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_SYSTEM_FOLDERS = ("/etc/", "/proc/", "/run/secrets/", "/sys/", "/usr/lib/", "/usr/share/")
_NUMBA_CACHE_SUFFIXES = (".nbi", ".nbc")


def is_user_module(name: str | None) -> bool:
    """Return whether the named module is the user's, and not part of Python, ucrlopt or an installed package.

    The main script is always the user's. So is a module that is not in ``sys.modules``, because the files
    that `load_namespace` executes are removed from there. The package ``verification`` is part of ucrlopt.
    """
    package = str(name).partition(".")[0]
    if package in ("ucrlopt", "verification") or package in sys.stdlib_module_names:
        return False
    return package == "__main__" or not _file_of(sys.modules.get(package)).startswith(_INSTALLED_FOLDERS)


def is_user_file(path: str) -> bool:
    """Return whether the file at an absolute path may hold the user's code or data.

    The files of the system, of ucrlopt and of installed packages do not. Nor do hidden files and folders,
    which hold settings, passwords and caches, unless the working directory is inside the hidden folder.
    """
    if path.startswith((*_INSTALLED_FOLDERS, f"{PACKAGE_FOLDER}{os.sep}", *_SYSTEM_FOLDERS)):
        return False
    if path.endswith(_NUMBA_CACHE_SUFFIXES):
        return False
    hidden = [part for part in (Path(path), *Path(path).parents) if part.name.startswith(".")]
    return all(Path.cwd().is_relative_to(part) for part in hidden)


def _file_of(module: ModuleType | None) -> str:
    """Return the path of a module's file, or "" if it has none."""
    return getattr(module, "__file__", None) or ""


# Loading FILE.py:NAME


class _LoadedFile(NamedTuple):
    """An executed file's module, with the contents that it and the neighbours it imported had then."""

    module: ModuleType
    sources: dict[Path, bytes]

    def is_up_to_date(self) -> bool:
        return all(path.is_file() and path.read_bytes() == source for path, source in self.sources.items())


_loaded_files: dict[Path, _LoadedFile] = {}


def is_file_spec(spec: object) -> TypeGuard[str]:
    """Return whether ``spec`` is text that refers to a Python file, with or without ``:NAME``."""
    return isinstance(spec, str) and (".py:" in spec or spec.endswith(".py"))


def build_object(spec: str) -> Any:
    """Return the object that ``FILE.py:NAME`` names, after calling it if it can be called with no arguments.

    So NAME may be a model or an agent, or else a class or function that builds one. A function that needs
    arguments, such as a confidence rule, is returned as it is, and so is a class of sets.
    """
    named = load_object(spec)
    if not callable(named):
        return named
    try:
        inspect.signature(named).bind()
    except TypeError as error:
        if isinstance(named, type) and not issubclass(named, ConvexSet):
            raise InputError(
                f"{spec} cannot be built without arguments ({error}). Name an instance of it instead"
            ) from None
        return named
    try:
        return named()
    except Exception as error:
        raise InputError(f"calling {spec} failed: {describe_error(error)}") from error


def load_object(spec: str) -> Any:
    """Return the object that ``FILE.py:NAME`` names."""
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") or not name:
        raise InputError(f"{spec!r} must name a Python file and an object in it, as FILE.py:NAME")
    namespace = load_namespace(file)
    if name in namespace:
        return namespace[name]
    suggestions = {
        key: value
        for key, value in namespace.items()
        if not key.startswith("_") and not isinstance(value, ModuleType)
    }
    return look_up(name, suggestions, f"name in {file}:")  # This raises, and suggests the nearest name.


def load_namespace(file: str) -> dict[str, Any]:
    """Return the global names of a Python file.

    The file is executed on the first call, and again whenever it or a neighbour that it imported has changed.
    """
    path = Path(file).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if path not in _loaded_files or not _loaded_files[path].is_up_to_date():
        _loaded_files[path] = _execute_file(path, source)
    return vars(_loaded_files[path].module)


def _execute_file(path: Path, source: bytes) -> _LoadedFile:
    # numba's disk cache records a function's module by name, so use the name that an import would give,
    # unless a library has that name.
    name = path.stem if _is_free_module_name(path.stem) else f"_user_{path.stem}"
    module = ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        # The file's functions may import a neighbour when they are called, long after this returns.
        sys.path.append(str(path.parent))

    with importing_from(path.parent) as neighbour_sources:
        previous = sys.modules.get(name)
        sys.modules[name] = module
        try:
            exec(compile(source, path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{path.name} could not be run: {describe_error(error)}") from error
        finally:
            if previous:
                sys.modules[name] = previous
    return _LoadedFile(module=module, sources=neighbour_sources | {path: source})


def _is_free_module_name(name: str) -> bool:
    """Return whether a user's file may take this module name without replacing a library or __main__."""
    return name != "__main__" and is_user_module(name)


@contextmanager
def importing_from(folder: Path) -> Iterator[dict[Path, bytes]]:
    """Let imports find the modules of ``folder`` first, and forget those modules when the context ends.

    A module of the user's that has the same name, but comes from another folder, is set aside meanwhile.
    A module that had already been imported from this folder stays imported.

    Yields:
        An empty dict. When the context ends, it is filled with the source of each module that was forgotten.
    """
    local_names = {entry.stem for entry in folder.glob("*") if entry.suffix == ".py" or entry.is_dir()}
    local_names = set(filter(_is_free_module_name, local_names))

    set_aside = {}
    for name, file in _imported_files(local_names).items():
        if not file.is_relative_to(folder):
            set_aside[name] = sys.modules.pop(name)
    already_imported = _imported_files(local_names)
    sources: dict[Path, bytes] = {}
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield sources
    finally:
        sys.path.remove(str(folder))
        for name, file in _imported_files(local_names).items():
            if name not in already_imported and is_user_module(name):
                del sys.modules[name]
                if file.is_file():
                    sources[file] = file.read_bytes()
        sys.modules.update(set_aside)


def _imported_files(packages: set[str]) -> dict[str, Path]:
    """Return the file of each imported module that is one of ``packages``, or is inside one."""
    modules = list(sys.modules.items())
    return {name: Path(_file_of(module)) for name, module in modules if name.partition(".")[0] in packages}


def import_folders(files: Iterable[str]) -> tuple[Path, ...]:
    """Return the folders to pass to `importing_from` before running the code in these files.

    They are the folders of the file specs that loaded the code. Code that was imported in the ordinary way
    needs none.
    """
    paths = set(map(Path, files))
    folders = {path.parent for path, loaded in _loaded_files.items() if paths & loaded.sources.keys()}
    return tuple(sorted(folders))


# Reporting errors


def describe_error(error: BaseException) -> str:
    """Return an exception as one line, which ends with the innermost line of the user's code in its trace."""
    location = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if is_user_module(frame.f_globals.get("__name__")):
            location = f" ({Path(_source_file(frame)).name}, line {line})"
    return f"{type(error).__name__}: {error}{location}"


def format_traceback(error: BaseException) -> str:
    """Return an exception's traceback, with the right file names even for code that was copied."""
    frames = [
        traceback.FrameSummary(_source_file(frame), line, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return "".join([*traceback.format_list(frames), *traceback.format_exception_only(error)])


def _source_file(frame: FrameType) -> str:
    # A pickled function's code may have lost the name of its file, but its globals still have it.
    return frame.f_globals.get("__file__") or frame.f_code.co_filename

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ucrlopt

HEADER = "from .jit import jit\n"


def run(folder, program):
    return subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True, check=True
    ).stdout.split()


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "package"
    folder.mkdir()
    shutil.copy(Path(ucrlopt.__file__).parent / "_util" / "jit.py", folder)
    return folder


@pytest.mark.slow
def test_a_cached_function_follows_what_it_imports_and_nothing_else(package):
    (package / "caller.py").write_text(HEADER + "from .callee import f\n@jit\ndef g():\n    return f()\n")
    (package / "callee.py").write_text(HEADER + "from . import data\n@jit\ndef f():\n    return data.VALUE\n")
    program = "from package.caller import g; print(g(), len(g.stats.cache_hits))"
    for step, (value, cache_hits) in enumerate([(1, 0), (1, 1), (22, 0)]):
        (package / "data.py").write_text(f"VALUE = {value}\n")
        (package / "other.py").write_text(HEADER + f"@jit\ndef h():\n    return {step}\n")
        assert run(package.parent, program) == [str(value), str(cache_hits)]


@pytest.mark.slow
def test_a_callee_can_raise_with_a_value_whether_compiled_or_loaded(package):
    source = "@jit\ndef f(x):\n    if x:\n        raise ValueError(x)\n@jit\ndef g(x):\n    f(x)\n"
    (package / "module.py").write_text(HEADER + source)
    program = "from package.module import g\ntry: g(7)\nexcept ValueError as error: print(error)"
    assert run(package.parent, program) == run(package.parent, program) == ["7"]

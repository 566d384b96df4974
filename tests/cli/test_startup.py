import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ucrlopt as uo
import verification
from tests.experiments.support import process

WATCHED = """
import sys
from numba.core import event
from ucrlopt.cli.app import app

with event.install_recorder("numba:compile") as compiled:
    app(sys.argv[1:], standalone_mode=False)
print("compiled:", [str(record.data["dispatcher"]) for _, record in compiled.buffer], file=sys.stderr)
"""


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, **options)


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "ucrlopt", "--help")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and "solve" in done.stdout
    assert not imported & {"numpy", "scipy", "numba", "matplotlib", "cvxpy", "joblib", "rich.console"}


@pytest.mark.slow
def test_a_second_process_compiles_nothing():
    agents = ["ucrl2", "kl-ucrl", "ucrl3", "mix-ucrl", "tucrl", "scal:span=20", "psrl"]
    for agent in agents:
        uo.run("riverswim", agent, horizon=5000)
    options = "--horizon=5000", "--runs=1", "--jobs=1", "--no-plot", *(f"--agent={agent}" for agent in agents)
    assert python("-c", WATCHED, "run", "riverswim", *options).stderr == "compiled: []\n"


def test_the_first_run_says_that_it_is_compiling(tmp_path):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with process("ucrlopt", "run", "riverswim", "--no-plot", env=cold) as child:
        assert child.stderr.readline().startswith("Compiling")


@pytest.mark.slow
def test_an_install_with_nowhere_to_cache_still_works(tmp_path):
    """Permissions do not bind root, but nobody can make a folder where a file is."""
    for package in (uo, verification):
        source = Path(package.__file__).parent
        shutil.copytree(source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(tmp_path.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    (nowhere := tmp_path / "home").touch()
    env = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(nowhere))
    script = "import ucrlopt as uo; print(uo.__file__, uo.L1Ball([.5, .5], .5).maximize([0, 1]).value)"
    done = python("-c", script, cwd=tmp_path, env=env)
    assert done.stdout == f"{tmp_path / 'ucrlopt' / '__init__.py'} 0.75\n"
    assert not list(tmp_path.rglob("*.nbi"))

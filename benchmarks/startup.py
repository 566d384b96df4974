"""The overhead of the command line and of a study. Run with ``python benchmarks/startup.py``.

With ``--cold FOLDER``, it measures a first run, which compiles, against that of the checkout in FOLDER.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from _timing import ratio, show

import ucrlopt as uo

RUNS = 200


def process(*arguments: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


def study(*, stored: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        uo.compare("riverswim:6", "ucrl2", runs=RUNS, jobs=1, out=folder if stored else None)


def first_run(checkout: Path) -> float:
    """The CPU time of ``ucrlopt run riverswim:6`` with nothing in numba's cache."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(checkout.resolve())}
        command = [sys.executable, "-m", "ucrlopt", "run", "riverswim:6"]
        subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cold(other: Path) -> None:
    ours, theirs = first_run(Path(__file__).parents[1]), first_run(other)
    show("speed-up of a first run", theirs / ours, least=2, detail=f"{ours:.1f} s against {theirs:.1f} s")


def main() -> None:
    numpy, mdp = process("-c", "import numpy"), uo.load("riverswim:6")
    show("ucrlopt --help, against import numpy", ratio(process("-m", "ucrlopt", "--help"), numpy), most=2)
    solve = process("-m", "ucrlopt", "solve", "riverswim:6")
    show("ucrlopt solve riverswim:6, against import numpy", ratio(solve, numpy))

    def loop() -> list[uo.Run]:
        return [uo.run(mdp, "ucrl2", seed=seed) for seed in range(RUNS)]

    for stored in (False, True):
        cost = ratio(partial(study, stored=stored), loop, 3)
        kind = "stored study" if stored else "study"
        show(f"a {kind} of short runs, against a loop", cost)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--cold"]:
        cold(Path(sys.argv[2]))
    else:
        main()

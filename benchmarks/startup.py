"""The overhead of the command line and of a study. Run with ``python benchmarks/startup.py``."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

from _timing import ratio, show

import ucrlopt as uo

RUNS = 200


def process(*arguments: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


def study(*, stored: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        uo.compare("riverswim:6", "ucrl2", runs=RUNS, jobs=1, out=folder if stored else None)


def main() -> None:
    numpy, mdp = process("-c", "import numpy"), uo.load("riverswim:6")
    show("ucrlopt --help, against import numpy", ratio(process("-m", "ucrlopt", "--help"), numpy), most=2)
    solve = process("-m", "ucrlopt", "solve", "riverswim:6")
    show("ucrlopt solve riverswim:6, against import numpy", ratio(solve, numpy))

    def loop() -> list[uo.Run]:
        return [uo.run(mdp, "ucrl2", seed=seed) for seed in range(RUNS)]

    for stored in (False, True):
        cost = ratio(partial(study, stored=stored), loop, 3)
        show(f"a {'stored ' * stored}study of short runs, against a loop", cost)


if __name__ == "__main__":
    main()

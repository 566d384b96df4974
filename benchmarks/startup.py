"""The overhead of the command line and of a study. Run with ``python benchmarks/startup.py``."""

import subprocess
import sys
import tempfile

from _timing import seconds, show

import ucrlopt as uo

RUNS = 200


def process(*arguments: str) -> float:
    return seconds(
        lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True), repeats=10
    )


def study(*, stored: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        uo.compare("riverswim:6", "ucrl2", runs=RUNS, jobs=1, out=folder if stored else None)


def main() -> None:
    numpy = process("-c", "import numpy")
    cost = process("-m", "ucrlopt", "--help")
    show("ucrlopt --help, against import numpy", cost / numpy, most=2, detail=f"{cost:.2f} s")
    cost = process("-m", "ucrlopt", "solve", "riverswim:6")
    show("ucrlopt solve riverswim:6, against import numpy", cost / numpy, detail=f"{cost:.2f} s")

    mdp = uo.load("riverswim:6")
    bare = seconds(lambda: [uo.run(mdp, "ucrl2", seed=seed) for seed in range(RUNS)])
    for stored in (False, True):
        cost = seconds(lambda stored=stored: study(stored=stored))
        what = f"a {'stored ' * stored}study of short runs, against a loop"
        show(what, cost / bare, detail=f"{(cost - bare) / RUNS * 1e3:+.2f} ms a run")


if __name__ == "__main__":
    main()

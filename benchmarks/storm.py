"""DRN files to Storm and back, and bounded-horizon robust planning against Storm's, on one thread.

stormpy is under the GPL, so it gets an environment of its own:

    python -m venv storm && storm/bin/pip install "stormpy>=2"
    python benchmarks/storm.py storm/bin/python
"""

import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _timing import one_thread, show

one_thread()

import numpy as np  # noqa: E402
from scipy import sparse  # noqa: E402

import ucrlopt as uo  # noqa: E402

STEPS = 100


class Storm:
    """A process that keeps the models that it has read, so that only its planning is timed."""

    def __init__(self, python: str) -> None:
        command = [python, Path(__file__).with_name("_storm.py")]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, path: Path, formula: str, nature: str | None, **options: object) -> dict:
        """Call `answer` in _storm.py. At its ``limit``, the process ends and this raises TimeoutError."""
        question = {"path": path, "formula": formula, "nature": nature} | options
        print(json.dumps(question, default=str), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith("ANSWER"):
                return json.loads(line.removeprefix("ANSWER"))
        if self.process.wait() == -signal.SIGPROF:
            raise TimeoutError
        sys.exit("Storm gave no answer")


def interval_ends(mdp: uo.MDP) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The lower and upper ends if each probability below 1 may move by a twentieth of itself."""
    margin = mdp.transitions.copy()
    margin.data *= 0.05 * (margin.data < 1)
    return mdp.transitions - margin, mdp.transitions + margin


def widened(spec: str) -> uo.PlausibleMDP:
    """A built-in model with `interval_ends`, and with its rewards raised so that none is negative."""
    mdp = uo.load(spec)
    rewards = mdp.rewards - min(mdp.rewards.min(), 0)
    return uo.PlausibleMDP.from_intervals(*interval_ends(mdp), rewards, available=mdp.available)


def difference(found: uo.Values, answer: dict) -> float:
    """The furthest that either of our bounds is from Storm's value, as a share of the largest value."""
    values = np.array(answer["values"])
    return np.abs(found.bounds - values[:, None]).max() / np.abs(values).max()


def check(what: str, error: float) -> None:
    print(f"{what:<58}{error:>9.0e}  {'equal' if error < 1e-9 else 'DIFFERENT'}", flush=True)


def both_ways(storm: Storm, folder: Path) -> None:
    """Storm reads our file and writes its own, from which we plan."""
    for index, spec in enumerate(["riverswim:6", "garnet:200,3,4", "queue:12,2", "inventory:20"]):
        for nature in (None, "ROBUST", "COOPERATIVE"):
            ours, theirs = folder / f"ours-{index}-{nature}.drn", folder / "theirs.drn"
            model = widened(spec) if nature else uo.load(spec)
            uo.save(model, ours)
            answer = storm.ask(ours, "Rmax=? [C<=10]", nature, export=theirs)
            back = uo.load_plausible(theirs) if nature else uo.load(theirs)
            plans = [uo.finite_horizon(given, 10, pessimistic=nature == "ROBUST") for given in (model, back)]
            check(f"{spec}, {(nature or 'plain').lower()}", max(difference(plan, answer) for plan in plans))


def race(storm: Storm, folder: Path, spec: str) -> None:
    model, path = widened(spec), folder / f"{spec.partition(':')[0]}.drn"
    uo.save(model, path)
    uo.finite_horizon(model, 1, pessimistic=True)
    ratios = []
    for _ in range(3):
        answer = storm.ask(path, f"Rmax=? [C<={STEPS}]", "ROBUST")
        began = time.process_time()
        found = uo.finite_horizon(model, STEPS, pessimistic=True)
        seconds = time.process_time() - began
        ratios.append(answer["seconds"] / seconds)
    check(f"{spec}, robust, {STEPS} steps", difference(found, answer))
    detail = f"{seconds:.2f} s against {answer['seconds']:.2f} s"
    show(f"{spec}: speed against Storm", statistics.median(ratios), least=2, detail=detail)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    storm = Storm(sys.argv[1])
    with storm.process, tempfile.TemporaryDirectory() as folder:
        both_ways(storm, Path(folder))
        for spec in ("riverswim:100000", "queue:317,2", "garnet:100000,2,4"):
            race(storm, Path(folder), spec)


if __name__ == "__main__":
    main()

"""The search against the catalogue: every verdict on every seed, and the CPU time of the slowest.

Run it as ``python benchmarks/claims.py [SEEDS]``. It exits with 1 if a verdict is wrong, a search takes over
5 seconds, or the best constant of ``transport-1`` is more than 1% from 1/3.
"""

import sys
import time
from functools import partial

import verification as vf

SECONDS = 5


def transport_1(P, Q, f, c):
    divergence = vf.kl(Q, P)
    bound = vf.sqrt(2 * vf.variance(P, f) * divergence) + c * vf.span(f) * divergence
    return vf.mean(Q, f) - vf.mean(P, f), bound


def measure(name, search, is_right, seeds):
    """Print one row, and return its reports and whether it passed."""
    reports, times = [], []
    for seed in range(seeds):
        start = time.process_time()
        reports.append(search(seed=seed))
        times.append(time.process_time() - start)
    right = sum(map(is_right, reports))
    print(
        f"{name:30} {right:3}/{seeds} right  mean {sum(times) / seeds:.1f} s  worst {max(times):.1f} s",
        flush=True,
    )
    return reports, right == seeds and max(times) <= SECONDS


def main(seeds):
    vf.check_claim("span-diameter", evaluations=100)  # Compiling the solver is no part of the search.
    cases = {name: (claim, claim.known_false) for name, claim in vf.CLAIMS.items()}
    cases["transport-1 with 0.3"] = partial(transport_1, c=0.3), True
    passed = True
    for name, (claim, false) in cases.items():
        expected = "refuted" if false else "not refuted"
        search = partial(vf.check_claim, claim)
        passed &= measure(name, search, lambda report, v=expected: report.verdict == v, seeds)[1]
    search = partial(vf.best_constant, transport_1)
    reports, close = measure("best constant", search, lambda report: abs(3 * report.value - 1) <= 0.01, seeds)
    print(f"best constant from {min(map(float, reports)):.6f} to {max(map(float, reports)):.6f}")
    return 0 if passed and close else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 20))

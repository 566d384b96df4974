"""The search against claims whose truth is known: every verdict on every seed, and its CPU time.

Run it as ``python benchmarks/claims.py [GROUP ...] [--seeds N]``. By default it takes ``hard`` and ``twins``
on 3 seeds, in about a minute. ``catalogue``, ``naive`` and ``discontinuous`` are true, so each search runs
to its end: allow a minute or two a seed for each. It exits with 1 if a true claim is refuted, a hard one is
missed, or on some seed under 95% of the twins are refuted.
"""

import argparse
import math
import sys
import time
from functools import partial
from pathlib import Path

import verification as vf

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.verification.claims import discontinuous_theorems, examples, naive_theorems


def is_refuted(report):
    return report.refuted


def stands(report):
    return report.verdict == "not refuted"


def is_just_below(truth):
    return lambda report: 0.999 * truth < report.value <= truth


def has_round_witness(report):
    masses = [*report.witness.P, *report.witness.Q] if report.refuted else [0]
    return min(masses) >= 1e-3 and examples.is_round(masses, 5)


def hard():
    doubling = {"over": {"z": vf.Vector(0)}, "assume": examples.at_most_doubles}
    yield "sum lemma with 2.3", partial(vf.check_claim, examples.sum_lemma, **doubling), is_refuted
    yield (
        "its constant",
        partial(vf.best_constant, examples.sum_lemma, **doubling),
        is_just_below(1 + math.sqrt(2)),
    )
    yield "Pinsker with V^6/250", partial(vf.check_claim, examples.refined_pinsker), is_refuted
    yield "variance shift", partial(vf.check_claim, examples.variance_shift), has_round_witness
    yield "constant of transport-1", partial(vf.best_constant, "transport-1-sharp"), is_just_below(1 / 3)


def twins():
    for claim in vf.CLAIMS.values():
        if claim.twin:
            yield claim.twin.name, partial(vf.check_claim, claim.twin), is_refuted


def catalogue():
    for name, claim in vf.CLAIMS.items():
        yield name, partial(vf.check_claim, claim), is_refuted if claim.known_false else stands


def naive():
    for name, (claim, over) in naive_theorems.THEOREMS.items():
        yield name, partial(vf.check_claim, claim, over=over), lambda report: not report.refuted


def discontinuous():
    for name, (claim, over) in discontinuous_theorems.THEOREMS.items():
        yield name, partial(vf.check_claim, claim, over=over), lambda report: not report.refuted


GROUPS = {
    "discontinuous": (discontinuous, 1),
    "hard": (hard, 1),
    "twins": (twins, 0.95),
    "catalogue": (catalogue, 1),
    "naive": (naive, 1),
}
"""For each group, its cases and the share of them that must be right on every seed."""


def measure(name, search, is_right, seeds):
    """Print one row, and return whether each seed was right."""
    reports, times = [], []
    for seed in range(seeds):
        start = time.process_time()
        reports.append(search(seed=seed))
        times.append(time.process_time() - start)
    right = [is_right(report) for report in reports]
    undecided = sum(report.verdict == "inconclusive" for report in reports)
    row = f"{name:36} {sum(right):3}/{seeds} right  mean {sum(times) / seeds:.1f} s  worst {max(times):.1f} s"
    print(f"{row}  ({undecided} inconclusive)" if undecided else row, flush=True)
    return right


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("groups", nargs="*", default=["hard", "twins"], help=", ".join(GROUPS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    passed = True
    for group in options.groups:
        cases, needed = GROUPS[group]
        rows = [measure(*case, options.seeds) for case in cases()]
        fewest = min(map(sum, zip(*rows, strict=True)))
        print(f"{group}: {fewest} of {len(rows)} right on the worst seed\n")
        passed &= fewest >= needed * len(rows)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

"""What `prove` proves, what it refuses to prove, and how long it takes.

python benchmarks/proofs.py lemmas         The standard lemmas and those from papers, with no slack.
python benchmarks/proofs.py false [N [K]]  N random false claims, from seed K on. None may be proved.
python benchmarks/proofs.py slack          Three lemmas by interval arithmetic.
"""

import collections
import statistics
import sys
import time
from pathlib import Path

from _timing import one_thread

one_thread()
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import verification as vf  # noqa: E402
from tests.verification.proofs.false_claims import false_claim, is_proved_without_samples  # noqa: E402
from tests.verification.proofs.lemmas import HELD_OUT, SEEN, STANDARD  # noqa: E402

SQUARE = {"p": (0, 1), "q": (0, 1)}
SECONDS_FOR_A_FALSE_CLAIM = 0.5


def timed(claim, **options):
    began = time.process_time()
    report = vf.prove(claim, **options)
    return report, time.process_time() - began


def lemmas():
    for title, collection in (("standard", STANDARD), ("seen", SEEN), ("held out", HELD_OUT)):
        results = [timed(lemma) for lemma in collection]
        proved = [(report, seconds) for report, seconds in results if report.verdict == "proved"]
        steps, seconds = [len(report.steps) for report, _ in proved], [seconds for _, seconds in proved]
        with_intervals = sum("nterval arithmetic" in "".join(report.steps) for report, _ in proved)
        print(
            f"{title}: {len(proved)} of {len(results)} proved, {with_intervals} with interval arithmetic. "
            f"Steps: median {statistics.median(steps):g}, most {max(steps)}. "
            f"Seconds: median {statistics.median(seconds):.2f}, most {max(seconds):.1f}"
        )
        for report, _ in results:
            if report.verdict != "proved":
                print(f"    {report.subject}: {report.verdict}")


def false(count="3000", first_seed="0"):
    """Give each claim to `prove`, and to a search that cannot discard false goals before the checker does."""
    verdicts = collections.Counter()
    for seed in range(int(first_seed), int(first_seed) + int(count)):
        claim = false_claim(seed)
        function, options = claim.arguments()
        verdict = vf.prove(function, **options, seconds=SECONDS_FOR_A_FALSE_CLAIM).verdict
        verdicts[verdict] += 1
        if verdict == "proved" or is_proved_without_samples(claim):
            sys.exit(f"The false claim of seed {seed} was proved: {claim}")
    print(f"None of {count} false claims was proved: {dict(verdicts)}")


def pinsker(p, q):
    return 2 * (p - q) ** 2, vf.kl(p, q)


def local_pinsker(p, q):
    return (p - q) ** 2 / (2 * max(p, q)) + (p - q) ** 2 / (2 * max(1 - p, 1 - q)), vf.kl(p, q)


def transport(p, q):
    return q - p, vf.sqrt(2 * p * (1 - p) * vf.kl(q, p)) + 2 / 3 * vf.kl(q, p)


def slack():
    claims = (
        (pinsker, SQUARE, 1e-9),
        (local_pinsker, SQUARE, 1e-6),
        (transport, SQUARE | {"p": (0.01, 0.99)}, 1e-4),
    )
    for claim, over, allowed in claims:
        report, seconds = timed(claim, over=over, slack=allowed)
        print(
            f"{report.subject}, slack {allowed:g}: {report.verdict}, {report.boxes:,} boxes, {seconds:.1f} s"
        )


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["lemmas"]
    {"lemmas": lemmas, "false": false, "slack": slack}[part](*arguments)

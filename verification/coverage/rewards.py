"""`check_reward_coverage`: how often a reward rule's bounds ever lose the true mean."""

import functools
from collections.abc import Callable
from typing import Any

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..core.resolver import kind_of, takes_reward_stream
from ..core.search import seeded_generator
from .baselines import BASELINES
from .inputs import MOST_STEPS, Clock
from .laws import Law, candidate_laws
from .report import CoverageReport
from .reward_trials import MomentTrial, StreamTrial
from .streams import StreamRule
from .tally import USUAL_HORIZON, Promise
from .worst import worst


def any_reward_rule(rule: Callable[..., Any] | str) -> uo.RewardRule | StreamRule:
    """`ucrlopt.reward_rule`, which also knows the baselines by name, and rules that read the stream."""
    named: Any = BASELINES.get(rule, rule) if isinstance(rule, str) else rule
    if kind_of(named) == "rule":
        raise uo.InputError("this is a rule for transitions: use check_coverage or compare_widths")
    if isinstance(named, StreamRule):
        return named
    return StreamRule(named) if takes_reward_stream(named) else uo.reward_rule(named)


def check_reward_coverage(
    rule: Callable[..., Any] | str,
    law: Any = None,
    *,
    delta: float = 0.05,
    horizon: int = USUAL_HORIZON,
    n: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    t: Clock = None,
    pair: tuple[int, int] = (0, 0),
    n_states: int = 1,
    n_actions: int = 1,
    n_pairs: int = 1,
    confidence: float = 0.95,
) -> CoverageReport:
    """`check_coverage` for a reward rule, with every run judged at every n. A miss on either side counts.

    Args:
        rule: ``rule(mean, variance, n, delta) -> (lower, upper)`` on arrays, or a name, those of `BASELINES`
            included. Or ``rule(rewards, delta)``, which reads one whole stream and returns the bounds after
            each reward as two arrays or, more slowly, only the last two. Its runs stop once the verdict is
            clear.
        law: Of rewards in [0, 1]. A number is a Bernoulli mean. A dict maps rewards to probabilities, so
            ``{0.3: 1}`` is a fixed reward. A SciPy distribution, like ``stats.beta(2, 5)``, serves too. By
            default a search picks the worst law that it finds, and that law is checked.

    Returns:
        A report whose witness has the fields ``n``, ``mean``, ``variance``, ``lower`` and ``upper``.
    """
    sizer = any_reward_rule(rule)
    promise = Promise(delta, horizon, runs, confidence, MOST_STEPS, n)
    check_integer(promise.horizon, "n", most=MOST_STEPS)
    rng = seeded_generator(seed)
    trial: StreamTrial | MomentTrial
    if isinstance(sizer, StreamRule):
        if promise.n is None:
            sizer.check_causal(promise.horizon, promise.delta, rng)
        trial = StreamTrial(sizer, promise)
    else:
        told = {"pair": pair, "n_states": n_states, "n_actions": n_actions, "n_pairs": n_pairs}
        trial = MomentTrial(sizer, promise, t, told)
    with uo.Progress(f"coverage of {sizer.name}") as bar:
        if law is None:
            laws = list(candidate_laws(promise.horizon))
            truth, estimate, searched = worst(laws, functools.partial(trial.estimate, rng=rng), bar)
            if isinstance(trial, MomentTrial):
                promise.expect(estimate)
        else:
            truth = Law(law)
            searched = ""
        evidence = promise.gather(lambda: trial.evidence(truth, rng, bar))
    return promise.report(
        evidence,
        subject=sizer.name,
        truth=str(truth),
        witness=trial.witness,
        checked=f"{promise.scope()}, {'in every run' if evidence.runs else 'and all its outcomes'}",
        searched=searched,
        caveats=[sizer.caveat],
        doubt=truth.doubt,
        law=truth.given,
    )

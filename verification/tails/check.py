"""`check_tail`: search for a setting at which a bound fails more often than δ."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args

import numpy as np

import ucrlopt as uo

from ..claims.problem import quietly
from .judge import Measure, Standing
from .problem import TailProblem
from .report import TailReport, shown_measure
from .search import Search
from .space import Setting

_ASPECTS = ("delta", "size", "P", "n", "others", "P", "delta")
_FINALISTS = 4
_MOST_UNCONFIRMED = 5
"""After so many violations that could not be redone in high precision, the search stops."""


class Attempt:
    """One attempt to refute a bound.

    Attributes:
        tried: Each distinct setting's measure and standing.
        witness: The measure at a setting that refutes the bound.
    """

    def __init__(self, problem: TailProblem) -> None:
        self._problem = problem
        self._judge = problem.judge
        self._settled: set[tuple[Any, ...]] = set()
        self.tried: dict[tuple[Any, ...], tuple[Measure, Standing]] = {}
        self.witness: Measure | None = None
        self.excluded = 0
        self._unconfirmed: list[Measure] = []
        self._noise_is_dismissed = False

    def _is_over(self) -> bool:
        return self.witness is not None or len(self._unconfirmed) >= _MOST_UNCONFIRMED

    def run(self, bar: uo.Progress) -> None:
        """Climb first on the margin, which has a slope where failures are too rare to have one."""
        for score in (self._quantile, self._ratio):
            search = Search(self._problem.space, score, self._problem.rng)
            for _ in search.steps(self._problem.evaluations // 2, self._problem.law == "multinomial"):
                bar.advance()
                if self._is_over():
                    break
            self.excluded += search.excluded
            if self._is_over():
                break
        for measure in [] if self.witness else self._finalists():
            self._settle(measure.setting)
        self._settle_noise()
        if self.witness:
            self._simplify(self.witness)

    def _settle_noise(self) -> None:
        """What the search took for rounding noise may be a true failure at a jump, or a very small one."""
        noisy = [
            measure
            for key, (measure, standing) in self.tried.items()
            if standing == "rounding" and key not in self._settled
        ]
        noisy.sort(key=lambda measure: -measure.probability)
        self._noise_is_dismissed = True
        for suspect in noisy[:: len(noisy) // (2 * _FINALISTS) + 1]:
            if self.witness:
                break
            measure, standing = self._judge.settle(suspect.setting)
            self.witness = measure if standing == "violated" else None
            self._noise_is_dismissed &= standing != "unconfirmed"
            if self.witness:
                self.tried[measure.setting.key()] = measure, standing

    def _quantile(self, setting: Setting, bar: float) -> float:
        measure, standing = self._try(setting)
        # A sample's largest margin says nothing of a quantile further out.
        seen = not measure.draws or measure.draws * setting.delta >= 4
        return measure.quantile if seen and standing != "rounding" else -math.inf

    def _ratio(self, setting: Setting, bar: float) -> float:
        measure, standing = self._try(setting)
        return -math.inf if standing == "rounding" else measure.ratio()

    def _try(self, setting: Setting) -> tuple[Measure, Standing]:
        if (key := setting.key()) not in self.tried:
            self.tried[key] = self._judge.screened(setting, self._judge.outcomes(setting))
            if self.tried[key][1] == "violated":
                self._settle(setting)
        return self.tried[key]

    def _settle(self, setting: Setting) -> None:
        if self.witness is None and (key := setting.key()) not in self._settled:
            self._settled.add(key)
            measure, standing = self.tried[key] = self._judge.settle(setting)
            self.witness = measure if standing == "violated" else None
            if standing == "unconfirmed":
                self._unconfirmed.append(measure)

    def _finalists(self) -> list[Measure]:
        """The settings that came closest, of the enumerated and of the simulated."""
        ranked = [measure for measure, standing in self.tried.values() if standing != "rounding"]
        ranked.sort(key=lambda measure: -measure.ratio())
        simulated = [measure for measure in ranked if measure.draws]
        return [measure for measure in ranked if not measure.draws][:1] + simulated[:_FINALISTS]

    def _simplify(self, witness: Measure) -> None:
        space = self._problem.space
        setting = witness.setting
        for aspect in _ASPECTS:
            for simpler in filter(
                None, map(space.admitted, space.simpler(setting, aspect, self._problem.rng))
            ):
                if self._judge.screened(simpler, self._judge.outcomes(simpler, 2))[1] == "violated":
                    setting = simpler
                    break
        if setting.key() != witness.setting.key():
            measure, standing = self._judge.settle(setting)
            self.witness = measure if standing == "violated" else witness

    def worst(self) -> Measure | None:
        """The witness, or else the settled setting that came closest."""
        settled = [self.tried[key] for key in self.tried if key in self._settled]
        sound = (measure for measure, standing in settled if standing in ("held", "unresolved"))
        return self.witness or max(self._unconfirmed or sound, key=Measure.ratio, default=None)

    def doubt(self) -> str | None:
        """Why a search that found no witness is no evidence for the bound."""
        counts = Counter(standing for _, standing in self.tried.values())
        worst = self.worst()
        if not self.tried:
            return "no setting met the side condition"
        if worst and worst.step:
            return f"it fails in float64, but this step could not be redone in high precision: {worst.step}"
        if worst and worst.draws and worst._replace(risk=1e-4).standing() == "violated":
            return "the worst setting seems to fail too often, but by too little to confirm by simulation"
        if counts["undefined"] > counts["held"]:
            return "the bound raised or gave NaN at most settings. A count can be 0, and so can a mass of P"
        if counts["rounding"] > counts["held"] and not self._noise_is_dismissed:
            return "the bound failed at most settings, but by no more than rounding noise"
        if not counts["held"] + counts["rounding"]:
            return "the outcomes are too many to enumerate, and simulation cannot tell the rate from delta"
        return None

    def fields(self) -> dict[str, Any]:
        """The fields of a `TailReport`."""
        problem = self._problem
        doubt = None if self.witness else self.doubt()
        worst = self.worst()
        judged = [measure for measure, standing in self.tried.values() if standing in ("held", "violated")]
        standings = Counter(standing for _, standing in self.tried.values())
        errors = problem.bound.errors.most_common(1)
        points = [
            (m.setting.n, m.probability / m.setting.delta, m.draws) for m in [*judged, *filter(None, [worst])]
        ]
        return {
            "subject": problem.subject,
            "statement": problem.statement,
            "law": problem.law,
            "verdict": "refuted" if self.witness else "inconclusive" if doubt else "not refuted",
            "witness": problem.arguments(self.witness.setting) if self.witness else None,
            "worst": problem.arguments(worst.setting) if worst else None,
            **shown_measure(worst),
            "sizes": tuple(
                sorted({len(measure.setting.P) for measure in [*judged, *filter(None, [self.witness])]})
            ),
            "counts": {key: standings[key] for key in get_args(Standing)} | {"excluded": self.excluded},
            "error": errors[0][0] if errors else None,
            "caveats": () if self.witness else reach(judged),
            "_reading": problem.reading(),
            "_doubt": doubt,
            "_points": np.reshape(points, (-1, 3)),
        }


def reach(judged: list[Measure]) -> tuple[str, ...]:
    """How far the evidence goes."""
    caveats = ["the bound is judged at each n alone, and not at all n at once"]
    for label, some in (
        ("enumerated", [measure.setting for measure in judged if not measure.draws]),
        ("simulated", [measure.setting for measure in judged if measure.draws]),
    ):
        if some:
            caveats.append(
                f"{label} settings reach {max(len(setting.P) for setting in some)} points, "
                f"n = {max(setting.n for setting in some):,} and delta = {min(s.delta for s in some):.2g}"
            )
    return tuple(caveats)


def check_tail(
    claim: Callable[..., Any] | str,
    *,
    law: str | None = None,
    over: Mapping[str, Any] | None = None,
    assume: Callable[..., Any] | None = None,
    sizes: int | Iterable[int] | None = None,
    evaluations: int | None = None,
    seed: int = 0,
) -> TailReport:
    """Search for a P, an n and a δ at which a bound fails with probability above δ.

    The probability is exact where the outcomes can be enumerated. Elsewhere it is simulated, and a witness
    is confirmed on fresh draws, so that a wrong "refuted" has probability at most 1e-9. Only failures
    that remain in high precision, at an exact P, refute a bound. If a step cannot be redone so, the result
    is inconclusive.

    Args:
        claim: ``claim(P_hat, P, n, delta) -> (lhs, rhs)``, to mean that lhs ≤ rhs with probability at least
            1 − delta; or a name in `TAILS`. It may be written for one vector, and is quicker if it also takes
            one ``P_hat`` a row. Arrays must hold in all their entries at once. It may take ``counts`` in
            place of ``P_hat``, and ``m``, the number of points.
        law: ``"multinomial"``, the default, where ``P_hat`` holds the frequencies of n draws from P, or
            ``"dirichlet"``, where it is drawn from Dirichlet(nP).
        over: What variables range over, as for `check_claim`. By default n is from 1 to 1e6, delta from 1e-30
            to 0.99, and P anything. An infinite range of n reaches 1e15. A list means its items, except
            that ``"P"`` may be one distribution. ``{"p": (0, 1)}`` makes ``p`` and ``p_hat`` Bernoulli
            means. ``"delta"`` may be a function of the other variables.
        assume: A side condition, as a function of any of the variables but the draw.
        sizes: The alphabet sizes to try. By default, from 2 to 256.
        evaluations: How many settings to try: by default 2,400, or 1,000 if draws must go one at a time.
        seed: The same seed gives the same report.
    """
    with quietly():
        problem = TailProblem(
            claim, law=law, over=over, assume=assume, sizes=sizes, evaluations=evaluations, seed=seed
        )
        attempt = Attempt(problem)
        with uo.Progress(f"checking {problem.subject}", problem.evaluations) as bar:
            attempt.run(bar)
        return TailReport(**attempt.fields())

"""From the user's arguments to a bound, its space of settings, and a judge."""

import difflib
import functools
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

import ucrlopt as uo

from ..claims.arguments import Arguments
from ..claims.claim import Claim
from ..core.inputs import count, generator
from . import ranges
from .bound import Bound
from .catalogue import TAILS
from .judge import Judge
from .outcomes import LAWS, sampled
from .signature import COUNTED, parameters, read_names
from .space import Setting, Space

_BATCHED_EVALUATIONS = 2400
_SINGLE_EVALUATIONS = 1000
_TRIALS = 12


class TailProblem:
    """The checked arguments of a search. Build it `quietly`: it calls the bound to learn how to."""

    def __init__(
        self,
        claim: Callable[..., Any] | str,
        *,
        law: str | None,
        over: Mapping[str, Any] | None,
        assume: Callable[..., Any] | None,
        sizes: Any,
        evaluations: int | None,
        seed: int,
        constant: Mapping[str, float] | None = None,
    ) -> None:
        if not isinstance(over := {} if over is None else over, Mapping):
            raise uo.InputError(f"over must be a dict from names to ranges, not {over!r}")
        tail = _as_tail(claim)
        self.subject = tail.name
        self.statement = tail.statement or None
        self.law = law or tail.law or "multinomial"
        if self.law not in LAWS:
            raise uo.InputError(f"law must be 'multinomial' or 'dirichlet', not {self.law!r}")
        self.rng = generator(seed)
        over = {**tail.over, **over}
        sizes = tail.sizes if sizes is None else sizes
        conditions = [condition for condition in (tail.assume, assume) if condition is not None]
        name = next(iter(constant or {}), None)
        names = read_names(tail.function, over, name)
        if names.draw in COUNTED and self.law == "dirichlet":
            raise uo.InputError(
                f"a Dirichlet draw has no {names.draw}: call the bound's first parameter P_hat"
            )
        self._shown = [*(n for n in parameters(tail.function, "the bound") if n != name), names.P, names.n]

        self.bound = Bound(tail.function, names, name)
        self.bound.fixed = dict(constant or {})
        is_lower_case = not names.P[0].isupper()  # A capital letter names a distribution.
        means = ranges.means(over[names.P], names.P) if is_lower_case and names.P in over else None
        self.space = self._affordable(Space(names, over, conditions, sizes, means))
        defined = self._works()
        if is_lower_case and not {names.P, "P"} & set(over) and 2 in self.space.sizes:
            vectors = self.space
            numbers = self._affordable(Space(names, over, conditions, None, ranges.Range(0, 1)))
            if self.bound.entrywise or not defined:
                # Written for numbers. Read entry by entry, it would claim a union over the points too.
                self.space = numbers
                if not (defined := self._works()):
                    self.space = vectors
            elif sizes is None and self._reads_both_ways(numbers):
                raise uo.InputError(
                    f"cannot tell whether {names.P!r} is a Bernoulli mean or a distribution. Give "
                    f"over={{{names.P!r}: (0, 1)}} or over={{{names.P!r}: verification.Distribution()}}"
                )
        if not defined:
            self._try_matrices()
        if evaluations is None:
            evaluations = _BATCHED_EVALUATIONS if self.bound.batched else _SINGLE_EVALUATIONS
        self.evaluations = count(evaluations, "evaluations", 10, 10**7)
        self.judge = Judge(self.bound, self.space, self.law, self.rng)

    def _affordable(self, space: Space) -> Space:
        """The space, with n kept usual if the bound makes arrays of length n, which would fill the memory."""
        if not space.n_is_unbounded:
            return space
        setting = space.draw(generator(0), True, True)._replace(n=ranges.USUAL_N)
        call = functools.partial(self.bound.one_by_one, space.values(setting), setting.P[None])
        call()  # The first call may import a library.
        if _peak_memory(call) >= setting.n:
            space.keep_n_usual()
        return space

    def trial_settings(self) -> Iterator[Setting]:
        drawn = (self.space.admitted(self.space.draw(self.rng, True, True)) for _ in range(20 * _TRIALS))
        return (setting for _, setting in zip(range(_TRIALS), filter(None, drawn), strict=False))

    def _works(self) -> bool:
        """Call the bound at a few settings, and say whether it ever gave two numbers."""
        self.bound.batched = None
        self.bound.entrywise = False
        samples = []
        for setting in self.trial_settings():
            draws = sampled(self.law, setting.P, setting.n, 12, self.rng).frequencies
            samples.append(
                self.bound.sides(self.space.values(setting), np.resize(draws, (12, len(setting.P))))
            )
        self.bound.errors.clear()
        if samples:
            self.bound.learn_scale(samples)
        return any(not np.isnan(sides.margins()).all() for sides in samples)

    def _reads_both_ways(self, numbers: Space) -> bool:
        """Whether the bound says the same of a mean as of two points, as `kl` does, and is not told m."""
        names = numbers.names
        if names.m in self._shown:
            return False
        rng = generator(0)
        setting = numbers.draw(rng, True, True)._replace(P=np.array([0.4, 0.6]), n=10)
        draws = np.array([[0.2, 0.8], [0.7, 0.3]])
        as_numbers, as_vectors = (
            self.bound.one_by_one(space.values(setting), draws)[:2] for space in (numbers, self.space)
        )
        self.bound.errors.clear()
        return bool(np.allclose(as_numbers, as_vectors, rtol=1e-9, atol=0))

    def _try_matrices(self) -> None:
        """A bound that says ``axis=1`` takes only matrices, and is believed if its rows are independent."""
        self.bound.needs_rows = True
        if not (self._works() and self.bound.batched):
            self.bound.needs_rows = False
            self.bound.batched = None

    def arguments(self, setting: Setting) -> Arguments:
        """The setting, under the bound's own names and in its order."""
        names = self.space.names
        values = self.space.values(setting)
        for name, kind, state in zip(names.others, self.space.kinds, setting.others, strict=True):
            values[name] = kind._value(state)
        if self.space.means:
            values[names.P] = float(values[names.P])
        values[names.n] = setting.n
        shown = {name: values[name] for name in [*self._shown, names.delta] if name in values}
        arguments = Arguments(shown.values())
        vars(arguments).update(shown)
        return arguments

    def reading(self) -> str:
        """The law of the draw, in the bound's own names."""
        draw, P, n, *_ = self.space.names
        source = f"Bernoulli({P})" if self.space.means else P
        if self.law == "dirichlet":
            law = f"Beta({n} {P}, {n} (1 - {P}))" if self.space.means else f"Dirichlet({n} {P})"
            text = f"{draw} is drawn from {law}"
        else:
            text = f"{draw} {'counts' if draw in COUNTED else 'averages'} {n} draws from {source}"
        return text + (", and all entries of the bound must hold at once" if self.bound.entrywise else "")


def _peak_memory(call: Callable[[], object]) -> int:
    """The most bytes that a call holds at once."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        call()
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()


def _as_tail(claim: Any) -> Claim:
    if isinstance(claim, Claim):
        return claim
    if not isinstance(claim, str):
        name = getattr(getattr(claim, "func", claim), "__name__", "bound").replace("<lambda>", "bound")
        return Claim(name=name, function=claim, statement="")
    if claim not in TAILS:
        nearest = difflib.get_close_matches(claim.lower(), TAILS, n=1, cutoff=0)[0]
        raise uo.InputError(f"unknown tail bound {claim!r}. The nearest in TAILS is {nearest!r}")
    return TAILS[claim]

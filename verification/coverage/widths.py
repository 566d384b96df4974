"""`compare_widths` and `compare_reward_widths`: which of several rules gives the narrower sets.

Planning sees a set only through the range of q·u over its rows q, for a vector of values u. So the *width* of
a set is (max q·u − min q·u)/sp(u), where the span sp(u) is max u − min u. The whole simplex has width 1. The
width of a reward rule's interval is its length. All rules are given the same samples, and their widths are
averaged over the runs.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo
from ucrlopt._util.arrays import Floats, Ints
from ucrlopt._util.display import Display, Displayable, Table
from ucrlopt._util.validation import check_delta, check_integer

from ..core.latex import latex_decimal, latex_table
from ..core.search import seeded_generator
from ..core.variables import round_significant
from .baselines import resolve_reward_rule, resolve_transition_rule
from .count_simulation import check_counts_fit
from .evidence import MOST_RUNS
from .rules import MomentRuleCaller, RuleOrName, StreamRule, TimeArgument, TransitionRuleCaller
from .truths import LawLike, RewardLaw, check_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RulesToCompare: TypeAlias = Iterable[RuleOrName] | Mapping[str, RuleOrName]
_ResolvedRule = TypeVar("_ResolvedRule", bound=uo.Rule | uo.RewardRule | StreamRule)

_MOST_VISITS = 10**15
_LONGEST_STREAM = 10**6


def compare_widths(
    rules: RulesToCompare,
    p: ArrayLike,
    *,
    u: ArrayLike | None = None,
    delta: float = 0.05,
    horizon: int = 10_000,
    runs: int = 30,
    seed: int = 0,
    support: ArrayLike | bool | None = None,
    t: TimeArgument = None,
    pair: tuple[int, int] = (0, 0),
    n_actions: int = 1,
    n_pairs: int = 1,
    n_reached: int | None = None,
) -> "Widths":
    """Compare the mean widths of the sets of several confidence rules, on the same counts drawn from p.

    The width of a set is (max q·u − min q·u)/sp(u), where q ranges over the set and sp(u) is the span of the
    objective u. The whole simplex has width 1. This function does not check that a rule is valid, so use
    `check_coverage` too.

    Args:
        rules: A list of rules, or a dict from labels to them. Each is as for `check_coverage`.
        p: The (S,) true distribution of the next state. One number stands for (1 − p, p).
        u: The (S,) objective, such as a model's bias. By default each run draws one, uniformly from a cube.
        delta: δ, the failure probability that the rules are given.
        horizon: The largest n.
        runs: How many sequences of next states to average over.
        seed: The same seed gives the same result.
        support: The known support that is passed to the rules. It is an (S,) mask, or True for the support of
            p.
        t: The time step, for a rule that has a parameter ``t``. It is a number or a function of n. By default
            it is n.
        pair: The (state, action), for a rule that has a parameter ``pair``.
        n_actions: The number of actions, for a rule that has this parameter.
        n_pairs: The number of state-action pairs, for a rule that has this parameter.
        n_reached: The number of states that have been reached, for a rule that has this parameter. By default
            it is S.

    Examples:
        >>> import verification as vf
        >>> comparison = vf.compare_widths(["ucrl2", "ucrl-l"], [0.5, 0.3, 0.2])
        >>> bool(comparison.widths["ucrl-l"][-1] < comparison.widths["ucrl2"][-1])
        True
    """
    truth = check_row(p)
    delta = check_delta(delta)
    sample_sizes = _two_sizes_per_decade(check_integer(horizon, "horizon", most=_MOST_VISITS))
    runs = check_integer(runs, "runs", most=MOST_RUNS)
    check_counts_fit(runs, len(truth))
    rng = seeded_generator(seed)

    new_visits = np.diff(sample_sizes, prepend=0)
    counts_by_size = rng.multinomial(new_visits[:, None], truth, (len(sample_sizes), runs)).cumsum(axis=0)
    objectives = rng.random((runs, len(truth))) if u is None else u
    # The span of u is its range over the whole simplex. `maximize` also refuses a malformed u.
    whole_simplices = uo.L1Ball.batch(np.tile(truth, (runs, 1)), np.inf)
    spans = _objective_ranges(whole_simplices, objectives)
    if not spans.all():
        raise uo.InputError(
            "u must not be constant, and p must have at least two states. Otherwise every set has width 0"
        )

    rule_by_label = _label_rules(rules, resolve_transition_rule)
    widths = {label: np.zeros(len(sample_sizes)) for label in rule_by_label}
    with uo.Progress("comparing widths", len(rule_by_label) * len(sample_sizes)) as progress:
        for label, rule in rule_by_label.items():
            caller = TransitionRuleCaller(
                rule=rule,
                support=support,
                t=t,
                pair=pair,
                n_actions=n_actions,
                n_pairs=n_pairs,
                n_reached=n_reached,
            )
            for index, counts in enumerate(counts_by_size):
                sets = caller.sets(counts, delta, truth)
                widths[label][index] = np.mean(_objective_ranges(sets, objectives) / spans)
                progress.advance()
    return Widths(n=sample_sizes, widths=widths, caveats=_caveats_by_label(rule_by_label))


def compare_reward_widths(
    rules: RulesToCompare,
    law: LawLike,
    *,
    delta: float = 0.05,
    horizon: int = 10_000,
    runs: int = 30,
    seed: int = 0,
    t: TimeArgument = None,
    pair: tuple[int, int] = (0, 0),
    n_states: int = 1,
    n_actions: int = 1,
    n_pairs: int = 1,
) -> "Widths":
    """Compare the mean widths of the intervals of several reward rules, on the same rewards.

    The rewards are drawn from ``law``. The width is upper − lower, after the bounds are clipped to [0, 1].

    Args:
        rules: A list of reward rules, or a dict from labels to them. Each is as for `check_reward_coverage`,
            and the two forms of function can be mixed.
        law: A Bernoulli mean, a dict from rewards to probabilities, or a SciPy distribution on [0, 1].
        delta: δ, the failure probability that the rules are given.
        horizon: The largest n, up to a million.
        runs: How many sequences of rewards to average over.
        seed: The same seed gives the same result.
        t: The time step, for a rule that has a parameter ``t``. It is a number or a function of n. By default
            it is n.
        pair: The (state, action), for a rule that has a parameter ``pair``.
        n_states: The number of states, for a rule that has this parameter.
        n_actions: The number of actions, for a rule that has this parameter.
        n_pairs: The number of state-action pairs, for a rule that has this parameter.

    Examples:
        >>> import verification as vf
        >>> comparison = vf.compare_reward_widths(["fixed-n-hoeffding"], 0.5, horizon=100)
        >>> round(float(comparison.widths["fixed-n-hoeffding"][-1]), 3)
        0.272
    """
    truth = RewardLaw(law)
    delta = check_delta(delta)
    horizon = check_integer(horizon, "horizon", most=_LONGEST_STREAM)
    sample_sizes = _two_sizes_per_decade(horizon)
    runs = check_integer(runs, "runs", most=MOST_RUNS)
    rng = seeded_generator(seed)
    rule_by_label = _label_rules(rules, resolve_reward_rule)
    for rule in rule_by_label.values():
        if isinstance(rule, StreamRule):
            rule.check_causal(horizon, delta, seeded_generator(seed))

    def bounds_at_each_size(rule: uo.RewardRule | StreamRule, rewards: Floats) -> Floats:
        if isinstance(rule, StreamRule):
            return rule.bounds_at(sample_sizes, rewards, delta)
        caller = MomentRuleCaller(
            rule=rule, t=t, pair=pair, n_states=n_states, n_actions=n_actions, n_pairs=n_pairs
        )
        samples = [rewards[:n] for n in sample_sizes]
        return np.transpose([caller.bounds(x.mean(), x.var(), len(x), delta) for x in samples])

    widths = {label: np.zeros(len(sample_sizes)) for label in rule_by_label}
    with uo.Progress("comparing widths", runs) as progress:
        for _ in range(runs):
            rewards = truth.draw(horizon, rng)
            for label, rule in rule_by_label.items():
                lower, upper = bounds_at_each_size(rule, rewards)
                widths[label] += np.maximum(upper - lower, 0) / runs
            progress.advance()
    return Widths(
        n=sample_sizes, widths=widths, caveats=_caveats_by_label(rule_by_label), _unit="upper − lower"
    )


def _two_sizes_per_decade(horizon: int) -> Ints:
    """Return sample sizes from 1 to ``horizon``, evenly spaced on a logarithmic scale."""
    count = 1 + int(np.ceil(2 * np.log10(horizon)))
    return np.unique(np.geomspace(1, horizon, count).round().astype(np.int64))


def _objective_ranges(sets: uo.SetBatch, u: ArrayLike) -> Floats:
    """Return max q·u − min q·u for each set. All are NaN if the sets' solver gives no answer."""
    try:
        return sets.maximize(u).value + sets.maximize(np.negative(u, dtype=float)).value
    except uo.OracleError:
        return np.full(len(sets), np.nan)


def _label_rules(
    rules: RulesToCompare | RuleOrName, resolve: Callable[[RuleOrName], _ResolvedRule]
) -> dict[str, _ResolvedRule]:
    """Return the resolved rules by label. In a list, a rule's label is its name, numbered if it repeats."""
    rule_by_label: dict[str, _ResolvedRule] = {}
    if isinstance(rules, Mapping):
        rule_by_label = {str(label): resolve(rule) for label, rule in rules.items()}
    else:
        listed = [rules] if isinstance(rules, str) or not isinstance(rules, Iterable) else rules
        for position, rule in enumerate(map(resolve, listed), start=1):
            label = f"{rule.name} ({position})" if rule.name in rule_by_label else rule.name
            rule_by_label[label] = rule
    if not rule_by_label:
        raise uo.InputError("rules is empty. Give at least one rule to compare")
    return rule_by_label


def _caveats_by_label(rule_by_label: Mapping[str, _ResolvedRule]) -> dict[str, str]:
    return {label: rule.caveat for label, rule in rule_by_label.items() if rule.caveat}


@dataclass(frozen=True, repr=False, eq=False)
class Widths(Displayable):
    """The result of `compare_widths` or `compare_reward_widths`. It prints as a table.

    Attributes:
        n: (sizes,) The sample sizes, two in each decade.
        widths: For each rule's label, its (sizes,) mean widths. They are NaN where a solver gave no answer.
        caveats: For each rule that is not known to have time-uniform coverage, the reason.

    Examples:
        >>> import verification as vf
        >>> comparison = vf.compare_reward_widths(["betting", "fixed-n-hoeffding"], 0.5, horizon=100, runs=3)
        >>> comparison.n.tolist(), list(comparison.caveats)
        ([1, 3, 10, 32, 100], ['fixed-n-hoeffding'])
    """

    n: Ints
    widths: Mapping[str, Floats]
    caveats: Mapping[str, str] = field(default_factory=dict)
    _unit: str = "as a fraction of sp(u)"  # For the table's title and the plot's y-axis.

    def plot(self, *, ax: "Axes | Sequence[Axes] | None" = None) -> "Figure":
        """Plot each rule's width against n, and its ratio to the width of the first rule.

        Args:
            ax: The axes for the first panel, or for both. By default a new figure is made.
        """
        from .plots import widths_figure

        widths_by_label = {self._display_label(label): widths for label, widths in self.widths.items()}
        return widths_figure(self.n, widths_by_label, self._unit, ax)

    def to_latex(self) -> str:
        """Return the table as LaTeX that needs no package. The narrowest rule with no caveat is in bold."""
        sizes = self.n[self._table_columns]
        # Widths are compared as they are printed, so that two which look equal are both in bold.
        printed = {
            label: round_significant(widths[self._table_columns], 3) for label, widths in self.widths.items()
        }
        without_caveat = [widths for label, widths in printed.items() if label not in self.caveats]
        narrowest = np.full(len(sizes), np.nan)
        if len(without_caveat) > 1:
            narrowest = np.fmin.reduce(without_caveat)

        lines = []
        for label, widths in printed.items():
            cells = [uo.latex_text(self._display_label(label))]
            for width, least in zip(widths.tolist(), narrowest, strict=True):
                is_bold = label not in self.caveats and width == least and 0 < width < 1
                number = f"${latex_decimal(width)}$"
                cells.append(rf"{{\boldmath{number}}}" if is_bold else number)
            lines.append(cells)
        headings = ["width at $n$", *(f"${n}$" for n in sizes)]
        notes = [rf"\par\noindent{{\footnotesize {uo.latex_text(note)}}}" for note in self._footnotes()]
        return "\n".join([latex_table(lines, "l" + "r" * len(sizes), headings), *notes, ""])

    def _display(self) -> Display:
        headings = ["sample size", *(f"{n:,}" for n in self.n[self._table_columns])]
        rows = [
            [self._display_label(label), *(f"{width:.4g}" for width in widths[self._table_columns])]
            for label, widths in self.widths.items()
        ]
        table = Table(headings, rows, n_left_aligned=1)
        return Display(f"Mean width, {self._unit}", table=table, notes=self._footnotes())

    @property
    def _table_columns(self) -> slice:
        """The sample sizes that a table shows: every second one, ending with the largest."""
        return slice((len(self.n) - 1) % 2, None, 2)

    def _display_label(self, label: str) -> str:
        return f"{label} (no guarantee)" if label in self.caveats else label

    def _footnotes(self) -> list[str]:
        return [f"{label}: {caveat}" for label, caveat in self.caveats.items()]

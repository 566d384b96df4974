"""Confidence sets for transitions and confidence intervals for rewards, from what has been observed.

Terms:
    pair: A state s and an action a. In flat arrays it has the row s·A + a.
    entry: One successor of one pair, in a sparse matrix that has a row for each pair.
    rule: A function from a pair's counts and a failure probability ``delta`` to a set of distributions. It
        promises that the set holds the true distribution at all sample sizes at once, except with
        probability ``delta``. A *reward rule* promises the same of an interval for the mean reward.
    support: The successors that a pair can have, if the user knows them.

The main path is `estimator.Estimator.update`, which an agent calls at the start of each episode. It takes the
`Counts` of the pairs that have changed from the `History`, and calls the two rules on them, each with one
pair's share of the run's failure probability δ. By the union bound, all the sets and intervals then hold
together with probability 1 − δ.

Modules:
    counts: What has been observed (`History`), and the view of it that a rule is given (`Counts`).
    support: Known supports.
    rule: `Rule` and `RewardRule`, which call a built-in or a user's function and check its result.
    registry: The built-in rules by name. Register a new rule here.
    estimator: The sets and intervals of all the pairs, for a run or for a log.

The built-in rules, by the inequality that they come from:
    hoeffding: ``ucrl2``, ``regal-c`` and ``ucrl-l``.
    bernstein: ``ucrl-b``, ``ucrl2b``, ``scal`` and ``tucrl``.
    ucrl3: ``ucrl3``, which intersects inequalities of both kinds.
    kl: ``kl-ucrl`` and ``jonsson``.
    mixture: ``mix-ucrl``.
    ordered: ``band`` and ``wasserstein``, for states that have an order.

Their formulas share this notation:
    S, A: The numbers of states and actions. SA is the number of available pairs.
    K: The number of a pair's possible successors, which is S unless its support is known.
    n, p̂, v̂: A pair's visits, its frequencies, and the variance of its rewards (divided by n, not n − 1).
    t: The step at which the episode starts.
    δ: The failure probability of a whole run, in which the papers write their formulas.
    delta: One pair's share of it, δ/(2SA), which is what a rule is given. The code takes log(1/delta) by
        itself and adds the other logarithms to it, because a quotient such as t/delta can overflow.

Some published proofs rest on the whole run: they need δ < 1, or n ≤ t, or a fixed horizon. Such a rule
returns the greater of the published radius and one that is proved for a pair alone. docs/departures.md has
those proofs, and says where the first is the greater. docs/bibliography.md lists the sources.
"""

__all__: list[str] = []

"""Confidence sets for transitions and confidence intervals for rewards, from what has been observed.

Terms:
    pair: A state s and an action a. In flat arrays it has the row s·A + a.
    entry: One successor of one pair, in a sparse matrix that has a row for each pair.
    rule: A function from a pair's counts and a failure probability ``delta`` to a set of distributions. It
        promises that the set holds the true distribution at all sample sizes at once, except with
        probability ``delta``. A *reward rule* promises the same of an interval for the mean reward.
    support: The successors that a pair can have, if the user knows them.
    printed: The option that asks for a radius exactly as its paper gives it, without our corrections.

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
    S, A: The numbers of states and actions. In a formula, SA counts only the available pairs. In the shape of
        an array, S·A counts them all.
    K: The number of a pair's possible successors, which is S unless its support is known.
    n: The number of visits of a pair.
    p̂, v̂: The frequencies of its successors, and the mean squared deviation of its rewards from their mean.
    t: The step at which the episode starts.
    delta: The failure probability that a rule is given for one pair.
    δ: The failure probability of a whole run, in which the papers write their formulas. They give half of it
        to the rewards, so each formula is evaluated at δ = 2·SA·delta, however the run really splits it.
        In `estimator`, which deals with whole runs, the argument ``delta`` is δ.
    d: The failure probability of one inequality within a rule.
    kl(p, q): The KL divergence between the Bernoulli distributions with the means p and q.

The code computes a term such as log(t/delta) as log t + log(1/delta), because the quotient can overflow.

Some published proofs assume that 2·SA·delta < 1, that n ≤ t, or that the horizon is fixed. A rule must keep
its promise without those assumptions. So it returns the greater of the published radius and a radius that is
proved for one pair alone. docs/explanation/coverage-proofs.md has those proofs, and says when the
published radius is the smaller. docs/reference/bibliography.md lists the sources.
"""

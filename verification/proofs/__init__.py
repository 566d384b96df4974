"""Proofs of inequalities in a few real or integer variables.

Terms:
    The *domain* is the set of values that the variables range over. A variable may range over a list of
    values, and a *case* of a `scalar_claim.ScalarClaim` is the box for one combination of such values.

    The *excess* of a claim at a point is lhs − rhs, and its *surplus* is rhs − lhs. The claim holds where the
    excess is at most the *slack*, which is 0 unless the user gives one. The sides *touch* where the excess
    is 0. A *witness* is a point at which the claim fails.

`prove.prove` reads its arguments into a `scalar_claim.ScalarClaim`, which traces the user's function into
expressions. There are two provers. The exact prover looks for a proof by algebra and calculus. The interval
prover divides finite ranges into boxes. The verdict is

- "proved" if `checker` accepts a proof of every inequality and every proof obligation of the trace, or if the
  interval prover settles every box, and if the trace also agrees with the function at sample points;
- "refuted" if the user's own function fails at a witness in high precision;
- "inconclusive" in every other event.

Tracing, interval arithmetic and high precision are in `verification.arithmetic`.

Modules, from the top layer down:
    prove: The public function, and the order in which the methods are tried.
    exact_prover: From the search, through the checker, to a report.
    intervals: The interval prover.
    cross_check: The comparison of a trace with the function.
    scalar_claim: The claim on its domain, evaluated at single points in float64 and in high precision.
    report: `ProofReport`.
    writing: A claim and a checked proof as sentences.
    search: Finding a proof. Nothing in it is trusted.
    checker: Replaying a proof.
"""

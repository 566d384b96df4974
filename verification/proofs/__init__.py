"""Proofs of inequalities in a few real variables, by interval branch and bound.

Terms:
    The *domain* is the set of values that the variables range over. A *box* is a product of intervals, one
    for each variable. A variable may range over a list of values, and a *case* is the box for one
    combination of such values. With no lists, the domain is a single case.

    The *excess* of a claim at a point is lhs − rhs, and its *surplus* is rhs − lhs. The claim holds where the
    excess is at most the *slack*, which is 0 unless the user gives one. The sides *touch* where the excess
    is 0. A *witness* is a point at which the claim fails.

    A box is *settled* once the claim is proved on it, and is *open* until then.

`prove.prove` reads its arguments into a `scalar_claim.ScalarClaim`, and passes that to
`interval_prover.prove_by_intervals`. This traces the claim into expressions, and runs branch and bound on
each inequality and each proof obligation of the trace. The verdict is

- "proved" if every box is settled, and the trace also agrees with the function at sample points;
- "refuted" if the user's own function fails at a witness in high precision;
- "inconclusive" in every other event.

Tracing, interval arithmetic and high precision are in `verification.arithmetic`. Another method of proof
belongs beside `interval_prover`, as a function from a `ScalarClaim` to a `ProofReport`.

Modules:
    prove: The public function.
    scalar_claim: The claim on its domain, evaluated at single points in float64 and in high precision.
    interval_prover: From a trace to a verdict.
    branch_and_bound: The order in which boxes are examined and cut.
    bounds: The four tests that can settle a box.
    taylor: Lower bounds from Taylor's theorem, for two of those tests.
    report: `ProofReport`.
"""

"""Proofs by interval branch and bound, on finite ranges of a few variables.

A *box* is a product of intervals, one for each variable. A box is *settled* once the claim is proved on it,
and is *open* until then.

Modules:
    prover: From a trace to a verdict.
    branch_and_bound: The order in which boxes are examined and cut.
    bounds: The four tests that can settle a box.
    taylor: Lower bounds from Taylor's theorem, for two of those tests.
"""

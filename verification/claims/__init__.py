"""`check_claim`: the search for a counterexample to an inequality between numbers, vectors or distributions.

The terms, and the engine, are those of `verification.core`. `check.check_claim` binds the user's function to
its variables in an `inequality.InequalityClaim`, wraps that in an `evaluator.ClaimEvaluator`, and has the
core refute it. If the claim stands, the report shows the point at which it was tightest.

- `check`: `check_claim`, and `best_constant` for an inequality.
- `inequality`: calls the user's claim and side condition, in float64 and in high precision.
- `evaluator`: the claim as the core sees it.
- `tightness`: the scores that the search maximises, and the tightest point that it saw.
- `report`: `ClaimReport` and `ConstantReport`.
"""

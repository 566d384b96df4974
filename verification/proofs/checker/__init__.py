"""The proof checker. An exact proof rests on this package, on tracing and on interval arithmetic.

`statement.FormalClaim` turns a traced claim into goals, and `replay.check` replays a proof of each. A proof
is a tree of steps, each of which applies one of the `rules`. The checker computes every goal itself, so a
proof cannot misstate one. It imports nothing from the search.

Apart from the rule that uses interval arithmetic, it takes from other libraries only FLINT's exact arithmetic
and factoring of polynomials, and Arb's enclosures of constants and of the roots of polynomials. Derivatives,
limits and the laws of logarithms and powers are here, each with the conditions under which it holds.

Modules, from the top layer down:
    statement: The goals of a claim.
    replay: Proofs, and their replay.
    rules: The inference rules.
    goals: The statements that a proof is made of.
    translation: The value of a traced expression on a domain, as a formula or an infinity.
    limits: One-sided limits.
    regions: Hypotheses, and the signs that are evident from them.
    functions: Logarithms, exponentials, powers and substitution, where they are defined.
    signs: The signs of constants, and of polynomials on a box.
    formulas: Rational functions of variables, logarithms, exponentials and roots, and their derivatives.
"""

"""The search for an exact proof. It may be wrong, since the checker replays whatever it finds.

A *proposal* is a step that may help, with a cost. The checker's own rule gives its premises. A proposal is
dropped if the rule refuses it, or if a premise is false at a random point.

To teach the prover a new way to use the rules, write a function that yields proposals, and list it in
`best_first._STAGES`.

Modules:
    best_first: Which goal to work on next, and the assembly of the proof.
    calculus: Proposals that differentiate.
    algebra: Proposals that change variables, square, or use a hypothesis.
    cases: Proposals that split a goal.
    proposals: What those three share.
    sampling: Random points of a domain.
"""

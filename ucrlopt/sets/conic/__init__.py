"""Certified maximisation of q·u over a set of distributions that is given only by cvxpy constraints.

A set's *statement* is the list of constraints that its ``constraints(q)`` returns. It may have *auxiliary
variables* w beside q, and cvxpy adds more. In conic form the problem and its dual are

    maximise  q·u                       minimise  max (u + a + β)
    over      q in the simplex, and w   over      z in K*
    such that M x ∈ K, x = (q, w, 1)    such that Mᵀz = (a, 0, β)

K is a product of cones: the zero cone for equations, the non-negative orthant for inequalities, and *curved*
cones (second-order, semidefinite, exponential and power). K* is its dual cone. The vector a has an entry for
each state, β is a number, and the maximum on the right is over the states.

Any feasible z bounds the primal. If M x ∈ K and z ∈ K*, then 0 ≤ z·Mx = q·a + β. Since q is a distribution,

    q·u ≤ q·(u + a + β) ≤ max (u + a + β).

We call a + β the *dual offsets*. They do not depend on u, so they bound every other objective too.

The solver proposes and a checker decides. The argument above needs only that x and z are feasible, not that
they are optimal, and feasibility can be tested with a bound on the rounding error. So the solver's status
never supports a certificate. A poor solve gives a wide gap between the value and the bound, or no bound, but
not a false one. What must be trusted is that M and K describe the user's set. For that, a statement may use
only atoms whose conic form is known to be exact, and every point that is returned is tested again on the
user's own constraints, by code that does not use the conic form.

The pipeline, which `maximize.CertifiedMaximizer` drives:
    statement: Read a set's constraints, and test whether they hold at a point.
    expression_graph: Separate a statement's structure from its numbers, so that work on it can be cached.
    canonicalize: Have cvxpy find M and K, once for all the sets of one structure.
    presolve: Make the program smaller, and fill in the set's numbers.
    solve: Call Clarabel for a candidate x and z.
    projection: Move x and z onto their equations.
    feasibility: Check x and z. Nothing is certified without these checks.
    certify: Make a certificate from an x and a z that have passed.
    maximize: Run the steps, and retry with more care while the gap is wide.

What the pipeline uses:
    atoms: The allow-list of cvxpy's atoms and constraint classes.
    rewrite: Exact replacements for the atoms that cvxpy would approximate.
    evaluate: The value of the user's own expressions at a point.
    facial_reduction: Removal of the parts of a program that have no interior, where no check could pass.
    scaling: Changes of coordinates that help the solver.
    program: The cones, and the data type that holds M and K.

What is built on it:
    interface: The default ``maximize`` and ``contains`` of a `ConvexSet`.
    action_elimination: A sweep over many sets, which skips those that cannot be their state's best action.
    zero_states: An exact proof that a set has no mass at some states.
    cvxpy_oracle: An uncertified maximiser that uses cvxpy's own solvers, behind `ucrlopt.oracle`.

cvxpy is slow to import. So other packages import only `program`, `interface` and `action_elimination` at
their top level, and the last two import the rest on first use.
"""

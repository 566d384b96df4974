"""Convex sets of distributions, and the problem that planning poses for each: maximise q·u over the set.

Terms:
    set: A closed convex set of distributions q on S states, such as the plausible next-state distributions of
        one state-action pair. The rules in `ucrlopt.confidence` decide how large it is.
    shape: A class of sets, such as `L1Ball`.
    inner problem: To maximise q·u over a set, where the *objective* u gives a value to each state.
    statement: A set's definition as cvxpy constraints. Every set has one.
    maximiser: A routine that solves the inner problem. That of a shape is much faster than a general solver.
    point: A distribution q. The *best point* of a set is one that attains the maximum.
    support: The states on which a set is allowed to have mass.
    dual bound: An upper bound on the maximum, from a formula that holds for any value of its dual variable.
        A point of the set bounds the maximum from below, so the two together certify the answer.
    batch: Many sets on the same states, usually one for each state-action pair.
    row: One set of a batch, as sparse arrays. It *lists* only the states at which the set has numbers.
    sweep: The solution of every inner problem of a batch, for one objective.
    kernel: The compiled function that carries out a sweep for one shape. It is not a transition kernel.

The main path. A rule or a model builds a batch, for example through `shapes.ball.sparse_balls`, which stores
the sets as sparse rows. A planner takes the rows and the shape's kernel from `batch.sweep_inputs`. At each
iteration it calls the function `sweep`, and reads a value and a dual bound for every set. Sets that have only
a statement take the same path, with a `ListKernel` that passes them to `conic`.

Modules, in reading order:
    base: `ConvexSet`, intersections and restrictions.
    maximum: `Maximum`, and the scaling of objectives onto [−1, 0].
    compiled: `CompiledSet`, the base of the shapes that have a compiled maximiser.
    static_methods: Compiling the maximiser and the membership test that such a shape defines.
    shapes: The built-in shapes, each with its statement, its maximiser and its dual bound.
    batch: `SetBatch` and its two implementations.
    list_kernel: The sweep of a batch whose sets are Python objects.
    batch_edits: Replacing some sets of a batch, and restricting them to supports.
    supports: Which states a set can give the probability 0.
    sweep: The compiled loops over a batch.
    conic: Certified solutions for sets that have only a statement.
    dispatch: The rule that decides whether a class is solved by its statement or by its own code.
"""

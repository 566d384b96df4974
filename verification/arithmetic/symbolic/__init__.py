"""Symbolic execution: turning a user's function into an expression graph, and enclosing such a graph.

A proof is about a formula, so the formula must mean the same as the function. `tracing.SymbolicTracer` calls
a rebound copy of the function with a `symbols.Symbol` for each variable, and every operation on a symbol adds
a node to the graph. Whatever is not known to act on symbols as it does on floats is refused. Constants are
symbols too, so that nothing is rounded: ``1 / 3`` is a third, and ``math.log(2)`` is the logarithm of 2.

Terms:
    An *expression* is a node of the graph, together with everything below it.

    An *approximate* constant is one whose exact value cannot be known, such as a global variable that was
    computed in float64. It is an unknown number in a small interval, and a proof covers the whole interval.

    A comparison a > b is a *sign test* of its *margin* a − b against 0. If both outcomes are possible, the
    run *forks*: the function is run again for each. A *path* is one sequence of outcomes, and a run's
    *plan* is the outcomes that it is told to take at its first forks.

    A *proof obligation* is a fact that the trace relies on, such as that a compared value is not NaN. The
    prover must prove each one, as well as the claim.

Modules, from the top layer down:
    tracing: The entry point. It runs every path, and merges the results into one expression.
    allow_list: Which names and which of Python's constructs a traced function may use.
    plain_operands: Keeps a quotient or a power of integers from being rounded.
    symbols: `Symbol`, which stands for a float or an array, and the overloads of NumPy's array functions.
    constant_calls: The result of a library function that has no expression, when it is called on constants.
    operations: `TracedNumber`, one entry of a symbol, and the expression of each operation on it.
    constants: Which real number a float stands for.
    paths: The state of one run: its decisions and its proof obligations.
    enclosures: Evaluating an expression in interval arithmetic.
    calculus: Derivatives of expressions, and their form near a corner of the domain.
    expressions: The graph, and the simplifications that are made as it is built.

A new elementary function needs an entry in `expressions.Operation`, `operations.OPERATIONS`,
`enclosures._INTERVAL_FUNCTIONS` and `calculus._DERIVATIVES`.
"""

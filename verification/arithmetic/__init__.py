"""Running a user's function in high precision, on symbols, or on intervals.

A user writes a claim as an ordinary Python function, with ``math``, NumPy and SciPy. Its result in float64
can guide a search, but rounding makes it no evidence. This package runs the same function in other
arithmetics, whose results are evidence. It is the lowest layer of `verification`, and imports none of the
others.

Terms:
    To *rebind* a function is to copy it, so that the copy's global names, built-ins and constants refer to
    substitutes: its ``np.log`` may be a logarithm of intervals. The original is never changed.

    An *overload* is the substitute for one library function in one arithmetic. Each arithmetic has an
    allow-list of them, and refuses any other function. It never falls back to float64.

    An *enclosure* of a quantity is an interval that is certain to contain it.

There are two main paths, and both begin by rebinding.

1. To confirm a counterexample, `high_precision.evaluator.HighPrecisionEvaluator` runs the function at one
   point, on exact fractions and on enclosures of 100 digits or more.
2. To prove a claim, `symbolic.tracing.SymbolicTracer` runs the function on symbols, which gives an expression
   graph. `symbolic.enclosures.IntervalEvaluator` can enclose its values on whole boxes.

Modules:
    rebinding: The one mechanism that copies a function. Each arithmetic is a subclass of its `Rebinder`.
    recompilation: Keeps Python's own operators from rounding, by compiling a function's source again.
    sourceless: Does the same for a function that has no source, by patching its bytecode.
    high_precision: Evaluation at a point, in which every comparison is either right or refused.
    symbolic: Tracing a function into an expression graph, and the operations on such graphs.
    intervals: Vectorised interval arithmetic in float64, rounded outwards.
    quantile_guard: Evaluation in float64 that keeps extreme parameters from SciPy's discrete quantiles.
"""

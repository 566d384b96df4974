"""High-precision evaluation of a user's function at one point, in which a comparison is right or refused.

A search for the largest lhs − rhs also finds the worst rounding error, so a counterexample counts only after
it has been evaluated again here. There are three number types, whose prefix stands for "multiple precision":

- `scalars.MPReal` replaces ``float``. It is an exact fraction, or an interval that contains the true value.
- `scalars.MPInt` replaces ``int``. It does not overflow, and its quotients are `MPReal` numbers.
- `arrays.MPArray` replaces NumPy's array.

`evaluator.HighPrecisionEvaluator` rebinds the function, so that its numbers have these types and its library
calls go to overloads. It runs the copy with 100 digits, and again with 700 if two intervals overlap in a
comparison. A step that cannot be done rigorously raises a `precision.HighPrecisionError`, and the
counterexample is then not confirmed.

Modules:
    evaluator: The entry point, which says what is substituted for each kind of value.
    precision: The working precision, and the errors that an evaluation can end with.
    scalars: `MPReal` and `MPInt`, and which real number a float64 is taken to mean.
    arrays: `MPArray`, and how a ufunc is applied to one.
    ufuncs: The allow-list of ufuncs.
    overloads: The allow-list of all other library functions. Add a function here or in ``ufuncs``.
    special, distributions, linear_algebra, sample_statistics: The mathematics behind those overloads.
    solvers: Calls of ucrlopt's float64 solvers, whose error bounds become intervals.
"""

"""`check_set`: property-based testing of a confidence set and its maximiser.

Terms:

- A set's *statement* is its list of cvxpy constraints. It defines the set.
- A *maximiser* solves the inner problem, max q·u over the set. The *general maximiser* is
  `ConvexSet.maximize`, which works from the statement and certifies its answer with a dual bound. A set may
  have its *own* maximiser, which is faster. The *oracle* is `ucrlopt.oracle`, which also works from the
  statement, but independently. *The solvers* are the general maximiser and the oracle.
- The *subject* of a check is a *shape*, which makes a set from a centre and a radius, or a confidence rule,
  or some *examples*, which are ready-made sets.
- An *input* is the arguments from which a set is made, with an objective u. A maximiser's *answer* is a
  `ucrlopt.Maximum`: a value, a point that attains it, and perhaps a dual bound. sp(u) is max u − min u.
- A *property* is something that must hold on every input, such as that the maximiser's point is in the set.
- The *toolkit* is ucrlopt and this package. Its failures never count against the user's set.

The main path is `check.check_set`. It turns the user's argument into an `inputs.InputDomain`, and passes an
`evaluator.SetEvaluator` to `core.refutation.refute`. For each input that is drawn, the evaluator makes an
`answers.SetUnderTest`, and calls each function of `properties.PROPERTIES` on it. The core shrinks the first
input that violates a property.

- `check`: the public function.
- `inputs`: the three types of input, and how each is drawn and simplified.
- `evaluator`: tests one input, and decides when the check is inconclusive.
- `properties`: one function for each property. A new one is added to its table `PROPERTIES`.
- `answers`: the set of one input, with its own answer and the solvers' answers.
- `membership`: whether a point meets the statement, allowing for rounding.
- `errors`: whether an exception comes from the user's code or from the toolkit.
- `report`: the result.
- `shapes`: the built-in shapes, in the form that `check_set` takes.
"""

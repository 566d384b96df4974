"""The exact solution of a known model: its gain, bias, structure and diameter.

Terms:

- The *gain* g of a policy is its long-run mean reward from each state. Its *bias* h is the expected total of
  reward less gain. With P and r the policy's transitions and rewards, g = Pg and g + h = r + Ph.
- *Relative values* are the bias up to a constant.
- A *move* is a transition to a different state. The solvers work with moves, and never form the probability
  1 − p of staying, so that a small probability of leaving keeps all its digits.
- An *arithmetic* is the kind of number in which a computation runs: float64, or decimals of any length.
- The *term size* of a computed sum is the sum of its terms' absolute values. Its rounding error is in
  proportion to that.
- An *anchor* is the one state of a recurrent class from which its relative values are measured.
- The *width* of a chain is about the size of the largest dense block that elimination fills on it.

The main path is `solve.solve`. It runs policy iteration in float64, and then estimates the error of the
result. If that is too large, it runs the same code again in ever longer decimals. If those would cost too
much, it raises a `PrecisionError`, with bounds on the gain that hold regardless.

Modules:
    solve: `solve`, `evaluate` and their result, `Solution`. It chooses the arithmetic.
    policy_iteration: Multichain policy iteration, with heuristics that save rounds.
    evaluation: The gain and bias of one policy, and how each action compares with it.
    stopped_chain: The linear system on which evaluation rests, in each arithmetic.
    arithmetic: The two arithmetics, and the limits on error and on work.
    error_estimates: How far a computed solution may be from the true one.
    gain_bounds: Bounds on the gain that hold however wrong the solution is.
    structure: How a model's states communicate.
    diameter: The longest expected travel time between two states.
"""

"""Bounds on the expected sum of rewards until a play stops, each to a share of its own size.

`reach`, `total` and the gains of a multichain model are all this one problem.

Terms:

- A *play* is the sequence of states that a policy and the sets' rows produce.
- There are two players, a *maximiser* and a *minimiser*. The policy is one of them, and so are the sets. They
  are the same player in an optimistic plan, and opposed in a pessimistic one.
- A *choice* is a pair. Under a given randomised policy it is a whole state, which has no other option. Each
  state has the same number C of choices, some of which may not be playable.
- A strategy of the maximiser is *proper* if every play stops, whatever the minimiser does.
- The *advantage* of a row at the values v is the mean of reward + v(s′) − v(s).
- A *node* is a set of states that are given one value.
- A state's *level* counts the steps of a graph search from the states that stop.

The main path is `bounds.bound_values`. Strategy iteration proposes values, and a separate check decides
whether they are bounds. So a fault in the iteration can make the bounds wide, but never false.

What the bounds rest on:
    certificate: The check that a vector is a bound.
    rows: One row for each pair, and its advantage with an allowance for rounding.
    row_solver: The extreme rows of a model's sets, with dual bounds.
    interval_rows: Those of boxes and plain models.
    kernel_rows: Those of any other sets.
    attractors: Graph search.
    game: The problem and its players.

What only proposes:
    bounds: The main path, with the ε-perturbed problems whose solutions pass the check.
    strategy_iteration: Improves the choices and the rows in turn.
    fixed_rows: Gauss-Seidel sweeps and linear solves, while the rows stay fixed.
    interval_sweeps: Gauss-Seidel sweeps against intervals that minimise.
"""

"""`audit`: did an agent's planner do what it claims? A recorded run is checked after it has ended.

Terms:

- An *inner problem* is max q·u over the confidence set of one state-action pair. The *oracle* solves it again
  from the set's cvxpy constraints.
- A model is *plausible* if its rows and rewards lie in the confidence sets. A plan's *gain bounds* enclose
  the best gain of any plausible model.
- *Support selection* is UCRL3's choice to maximise over only some of a pair's successors. A plan's *slack*
  bounds the gain that this may have lost, and is added to the upper bound.
- *Optimism* says that the upper bound is at least the true optimal gain g*, while the true model is in the
  sets.
- A *truncation* forbids some transitions in planning, as TUCRL forbids those to states not yet reached. A
  *span limit* caps max u − min u for the plan's values u, as in SCAL.
- A *sweep* applies the optimistic Bellman operator once, to all states.

The main path: `check.audit` wraps each record of the run in a `PlannedEpisode`, checks its gain bounds and
its optimism, and measures the terms of its regret. Then it sends a sample of inner problems to the oracle.

- `check`: the public function, and the outcome of each of its three checks.
- `episode`: one episode's plan with the sets that it was made on, and the terms of its regret.
- `gain_bounds`: deriving a plan's bounds again, or proving them false.
- `inner_problems`: comparing a maximiser's answer with the oracle's.
- `report`: the result, and its plot.
"""

"""Optimistic and robust planning over sets of transition probabilities, with bounds on every answer.

Terms:

- A *pair* is a state and an action. An array "by pair" is flat, with (s, a) at index s·A + a.
- A pair is *playable* if it is available, and is not ruled out by a policy that the user gave.
- A *row* is a pair's distribution q of the next state.
- A *plausible model* has a convex set of rows for each pair. It is also called an extended or robust MDP.
- The *inner problem* of a pair, for a vector u over states, is to maximise q·u over the pair's set. A
  pessimistic plan minimises it. An *extreme row* is a q that solves it.
- Any q in the set is a *feasible point*, and bounds that maximum from below. A *dual bound* bounds it from
  above. The *duality gap* is the distance between the two.
- A *maximiser* solves the inner problem of one set, and a *kernel* calls it for many pairs. A set that has no
  maximiser of its own is solved from its *statement*, its constraints in cvxpy.
- The sets are stored like a sparse matrix, `SetRows`, so a variable called ``rows`` often holds one set for
  each pair. A set stores numbers for its *listed* states, and treats all *unlisted* states alike: each may
  have at most the mass *cap*. A pair is *closed* if its set is known to keep to a list of successors.
- A model may instead have its sets on *outcomes*, one for each group of pairs. A row is then a distribution
  of the outcome, and what is said of a set's states holds of its outcomes. A *coordinate* is either of the
  two.
- The *Q-value* of a pair is its reward plus the value of its inner problem.
- The *Bellman operator* L maps u to each state's greatest Q-value.
- A *sweep* solves every inner problem once, and so computes Lu.
- The *gain* is the long-run mean reward, and the *bias* of a state is its expected total of reward less gain.
  *Relative values* are an estimate of the bias, up to a constant.
- The *span* of a vector is its maximum less its minimum. The *width* of two bounds is their distance.
- A result is *certified* if each inner problem had a dual bound as well as a feasible point.

The main path is `evi`. It makes an `Operator` from the model, and the operator lays the model out as the
arrays of a `SweepProblem`. The loop `evi._iterate` then repeats three steps. It solves the inner problems
(`sweep`), reduces their solutions to Lu and to bounds on the gain (`bellman`), and moves u (`acceleration`).

The model:
    model: `PlausibleMDP` and its constructors.
    model_arguments: Reads nested lists of sets and rewards, and builds balls around a known model.
    intervals: Converts intervals on transitions to sparse boxes and back.
    files: Loads and saves interval models.

The operator:
    operator: `Operator`, the public form of L, and `Backup`, the result of applying it.
    sweep: Solves all inner problems, by calling the sets' kernel.
    bellman: Compiled loops that turn the inner problems' solutions into Lu, bounds and a greedy policy.
    transition_rewards: Rewards that depend on the next state, or on an outcome.
    support_selection: UCRL3's variant of the inner problem.
    threads: Shares a large sweep among threads.
    successors: The states to which each set can give mass, and those to which it must.

The planners:
    evi: Extended value iteration, for the average reward.
    acceleration: Implicit steps, which replace many sweeps by one linear solve, and their step-size control.
    multichain: Bounds on the gain from each state, where it differs between states.
    plan: `Plan`, the result of `evi`.
    discounted: The discounted sum of rewards, on the loop of `evi`.
    finite_horizon: The sum of a fixed number of rewards, by backward induction.
    goals: The probability of reaching a goal, and the sum of the rewards until then.
    stopping: The games that `goals` and `multichain` reduce their problems to.
    values: `Values`, the result of every planner but `evi`, and their treatment of episodic tasks.
"""

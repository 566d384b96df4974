"""Reinforcement-learning agents: what they are told, how they decide, and the published ones by name.

Terms
-----
A *pair* is a state and an action. With S states and A actions, the pair (s, a) has the index s·A + a.
An *episode* is a run of steps in which the policy does not change.
An *agent* holds settings only, so that one agent can play many runs. For each run it makes a *learner*, a
function that is given the experience so far and returns the next episode.

The main path
-------------
An optimistic agent such as UCRL2 repeats these steps, of which the first three are in `optimistic`:

1. Turn each pair's counts into a confidence set for its transitions and an upper bound on its reward.
2. Plan: find the best policy of the best model within those sets.
3. Decide when the episode will end, for instance when the visits of some pair have doubled.
4. Play the policy until then, and add what is seen to the counts.

So an agent has four parts: the *shape* of its sets (`ucrlopt.sets`), the *rule* that sizes them
(`ucrlopt.confidence`), the *planner* and the *episode rule*. The loop over episodes, and step 4, are in
`ucrlopt.simulation.run`, or in `base` for a user who calls ``act`` and ``observe``.

Modules
-------
======================  ==================================================================================
`catalogue`             Each published agent with its source, and the lookup of built-ins by name.
`protocol`              `Task`, `Experience` and `Episode`, which pass between a learner and its caller.
`base`                  `Agent`, the base class, with ``reset``, ``act`` and ``observe``.
`optimistic`            Agents that plan over confidence sets.
`posterior_sampling`    Agents that plan in sampled models.
`model_based`           What those two kinds share: calling the planner and the episode rule.
`planners`              The variants of extended value iteration that agents use.
`episode_rules`         The rules for ending an episode.
`schedule`              Checks an episode, and converts it to the arrays that compiled code plays.
`random_streams`        The independent random streams of one seed.
`stepwise`              `StepwiseAgent`, the base class of compiled agents that have no episodes.
`imed_rl`               IMED-RL, a stepwise agent.
`optimistic_q`          Optimistic Q-learning, a stepwise agent.
======================  ==================================================================================
"""

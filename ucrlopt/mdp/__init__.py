"""The true model: a finite Markov decision process (MDP) whose transitions and rewards are known.

Terms:
    S, A: The numbers of states and of actions. Arrays are indexed by 0, 1, 2 and so on. A *label* is what
        the user calls a state or an action.
    state label: The name of a set of states, such as ``goal``. These are a model's ``labels``.
    pair: A state s with an action a. Its index is s·A + a. A pair that can be played is *available*.
    transition: A pair with a next state s′, which is also called a *successor*. The transition is
        *possible* if its probability is above 0, and otherwise *impossible*.
    flat index: The number (s·A + a)·S + s′, which identifies a transition.
    pair matrix: A sparse array of shape (S·A, S), with a row for each pair and a column for each successor.
    pair rewards: Rewards r(s, a), which do not depend on the successor.
    transition rewards: Rewards r(s, a, s′), which do.
    outcome: A random event, such as an arrival, that determines a pair's successor and reward. A model may
        be given by E outcomes in place of its transitions.
    group: Pairs whose outcomes have the same distribution. G is the number of groups.

Every model is made by the constructor of `MDP`. That turns the user's arrays into a pair matrix (`layouts`),
reads the rewards (`rewards`) and checks the other arguments (`checks`). The result is immutable, so whatever
is computed from it can be cached on it.

Modules:
    model: The class `MDP`, and building one from a list of transitions.
    outcomes: The class `Outcomes`, which says where each outcome leads, and which outcome a step shows.
    layouts: The dense and sparse layouts in which users give transitions, converted to a pair matrix.
    rewards: Sparse storage of transition rewards, and telling them from pair rewards.
    checks: The size limits, and the checks of the labels, the start and the reward settings.
    state_labels: A model's named sets of states, and `state_mask`, which reads a user's set of states.
    builtin: The built-in models, such as RiverSwim.
    graph: A model as a directed graph: reachability and strongly connected components.
"""

"""Bounds on the gain from each state, for plausible models in which the gain may differ between states.

Terms:

- An *end component* is a set of states, with some of their actions, that those actions cannot leave, and in
  which possible transitions lead from each state to every other.
- A *node* is a maximal end component, or a single state that lies in none.
- A *choice* is a pair. Under a given randomised policy it is a whole state, which has no other option.
  Choices are listed state by state, with the same number for each state.
- An *internal* choice surely stays within its end component. Any other choice is an *exit*.
- A *strategy* tells each node either to stop, and collect the gain of its end component, or which choice to
  play.
- A *play* is the sequence of states that a policy and the sets' rows produce.

A play ends up in some end component, so the gain of a state is the best mean gain of the end components that
it can steer to. `gains.bound_state_gains` is the main path. It finds the end components, bounds the gain of
staying in each, and then solves the optimal stopping problem of where to stay.

Modules:
    gains: The main path, and its result `StateGains`.
    successors: Which states each set can give mass to.
    end_components: The model as a graph, and its maximal end components.
    component_gains: The gain of staying in each end component.
    optimal_stopping: Solves and verifies the ε-perturbed stopping problems.
"""

"""Bounds on the gain from each state, for plausible models in which the gain may differ between states.

Terms, besides those of the package `stopping`:

- An *end component* is a set of states, with some of their actions and a row from each of those sets. Those
  rows never leave the states, and lead from each of them to every other.
- A *node* is here a maximal end component, or a single state that lies in none.
- An *internal* choice can stay within its end component. Any other choice is an *exit*.

A play ends up in some end component, so the gain of a state is the best mean gain of the end components that
it can steer to. `gains.bound_state_gains` is the main path. It finds the end components, bounds the gain of
staying in each, and then solves the stopping game of where to stay.

Modules:
    gains: The main path, and its result `StateGains`.
    end_components: The maximal end components.
    component_gains: The gain of staying in each.
"""

"""Leaps: drawing the counts of many steps at once, with exactly the distribution that stepping gives them.

Within an episode the policy is fixed, so the states form a Markov chain. An agent needs only the counts of
the chain's transitions and its last state, and not the order in which the transitions came. Those can be
drawn at a cost that grows with the logarithm of the number of steps.

The stack representation
------------------------
Give each state an infinite *stack* of independent transitions, each drawn from the policy and the model at
that state. To take a step, remove the top transition from the current state's stack and follow it. This is
the same Markov chain, and the stacks fix its whole path in advance.

An *excursion* from a *base state* is the part of the path from one visit of that state to the next. Instead
of following N excursions one after another, put N *particles* on the base state, and move them by the stacks
in any order until all have returned. Every order removes the same number of transitions from each stack
(Diaconis and Fulton, 1991). So all k particles on a state can be moved together. That needs only the counts
of the top k transitions of its stack, which are one multinomial draw. One *leap* does this for N excursions.

Staying exact
-------------
A leap may turn out to pass the end of the episode, and must then be rejected. Discarding what it drew would
bias the run towards paths that are slow to end the episode. So the counts that were drawn stay on top of the
stacks as *blocks*, and later leaps and steps must use them first. Given its counts, a block is in uniformly
random order, so the counts of its top part are one hypergeometric draw.

The path is thus always the one that the stacks fix. The choices of base states and of N affect only how much
work it takes to find that path's counts, so they may be made by any heuristic.

A *segment* is a part of an episode that is played from one set of stacks. Its last step is chosen before any
stack is looked at, and only the end of the episode can cut it short. *Work* is an estimate of computing time
in units of one ordinary step. It is counted and never timed, so that a seed fixes the run.

Modules
-------
=================  =======================================================================================
`leaper`           Plays one segment, by leaps and single steps. Start here.
`excursions`       One leap: moves the particles until all have returned.
`stacks`           The stacks, and the blocks that have been drawn from them.
`leap_size`        Chooses the number of excursions in each leap.
`budget`           Chooses which parts of a run are segments, and which are stepped.
`distributions`    Binomial and hypergeometric draws for very large counts.
=================  =======================================================================================
"""

"""Planning until a goal is reached: its probability, and the expected sum of the rewards on the way.

The conventions are those of the model checkers Storm and PRISM. Each planner settles what it can by graph
search, and passes the rest to the package `stopping`, which defines the terms that are used here.

Modules:
    reach: The probability of reaching a goal.
    step_limit: The same, within a number of steps.
    total: The expected sum of rewards until a goal.
    almost_sure: The states from which a goal is reached with probability 1.
    problem: The arguments and the result that the planners share.
"""

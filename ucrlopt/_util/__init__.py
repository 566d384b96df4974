"""Helpers that every package may use.

Modules:
    arrays: The array types that annotations use.
    errors: The exceptions and warnings.
    validation: Checks of the arguments that several packages take.
    costs: Converts between costs and the rewards that the solvers maximise.
    immutable: The base class of objects that cannot be changed.
    names: Finds a built-in model, agent or rule by its name.
    user_function: Calls a user's function with the optional arguments that it declares.
    jit: The decorators that compile loops, through numba.
    linalg: Solvers for the linear systems of Markov chains.
    progress: The line that says how far a long call has come.
    text: Escapes users' text for a terminal and for LaTeX.
    display: Shows a result as a small table, in text or HTML, and rounds bounds outwards.
"""

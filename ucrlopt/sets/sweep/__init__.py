"""The compiled loops that solve the inner problems of many sets at once.

A *sweep* maximises q·u over every set of a batch, for one objective u. It is the costly part of one step of
extended value iteration. A *kernel* is the function that does this for sets of one shape. The function
`sweep` ranks the states by u and calls the kernel, which writes each set's best point, its value and a dual
bound.

Modules, in reading order:
    rows: How sets are stored, as the rows of sparse arrays.
    kernel: What a kernel is given, what it must write, and how it is called.
    sweep: The sweep itself, and how to read the points that it found.
    row_by_row: The kernels and the membership test for a shape whose functions handle one set at a time.
    rewards: The sweep in which each set has its own objective, because rewards depend on the next state.
    row_edits: New rows from old ones, for replacing sets or giving them supports.
    sorting: The sorting routines that these loops use.
"""

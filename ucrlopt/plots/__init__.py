"""Figures of regret curves and of confidence sets, drawn with matplotlib.

Figures are made without pyplot, so drawing one changes no global state and needs no display. Curves differ
in dashes and markers as well as in colour, so that they can be told apart in grey. A user's name or label is
shown as plain text, unless they ask for mathematics.

Modules:
    regret: Mean regret curves with confidence bands, which `Study.plot` draws.
    simplex: `plot_sets`, which draws sets of distributions on three states.
    files: Saving a figure to a file.
"""

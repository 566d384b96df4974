"""The functions with which claims are written, such as `kl`, `variance` and `stationary`.

These *primitives* differ from their NumPy and SciPy counterparts in two ways. They avoid cancellation, so a
search can tell a true violation from rounding much nearer to a tie. And each runs on float64, on the
high-precision numbers that confirm a witness, and on the symbols of a proof, and answers in the same kind.

A search calls them on a few numbers at a time, where NumPy's overhead is the whole cost. So they prefer
``dot``, ``argmin`` and ``np.add.reduce`` to ``@``, ``min`` and ``sum``.

- `operands`: reading their arguments, and handing a call over to another kind of number.
- `moments`: elementary functions, means and variances, and the transportation bound.
- `divergences`: divergences between distributions, and entropy.
- `chains`: the stationary law and the mixing time of a Markov chain.
"""

"""The three terms into which the regret analysis splits (p̃ − p)·h̃."""

import numpy as np

import ucrlopt as uo

from .._inputs import Array


def regret_terms(record: "uo.EpisodeRecord", model: "uo.PlausibleMDP", mdp: "uo.MDP") -> Array:
    """(p̃ − p̂)·h, (p̂ − p)·h and (p̃ − p)·(h̃ − h), summed over an episode's steps.

    p̃ maximises over the pair's set in ``model`` at the plan's values h̃, and h is the optimal bias. An
    unvisited pair has no p̂, so p stands in for it. Terms that need p̃ are NaN if the oracle has no answer.
    """
    bias, values, pairs = uo.solve(mdp).bias, record.plan.values, np.flatnonzero(record.played)
    both, visits = np.c_[bias, values], record.model.visits.ravel()[pairs]
    true = (mdp.transitions @ both)[pairs]
    seen = np.divide((record.counts @ bias)[pairs], visits, out=true[:, 0].copy(), where=visits > 0)
    try:
        rows = (model.set(*divmod(pair, model.n_actions)).maximize(values).argmax for pair in pairs.tolist())
        hoped = np.reshape([row @ both for row in rows], (-1, 2))
    except uo.OracleError:
        hoped = np.full(true.shape, np.nan)
    terms = hoped[:, 0] - seen, seen - true[:, 0], (hoped - true) @ [-1, 1]
    return np.array(terms) @ record.played.ravel()[pairs]

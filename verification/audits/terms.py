"""The three terms into which the regret analysis splits (p̃ − p)·h̃."""

import numpy as np

import ucrlopt as uo

from .plans import Planned


def regret_terms(record: "uo.EpisodeRecord", episode: Planned, mdp: "uo.MDP") -> np.ndarray:
    """(p̃ − p̂)·h, (p̂ − p)·h and (p̃ − p)·(h̃ − h), summed over an episode's steps.

    p̃ maximises over the pair's set, as planned, at the plan's values h̃, and h is the optimal bias. An
    unvisited pair has no p̂, so p stands in for it. Terms that need p̃ are NaN if a solver has no answer.
    """
    model, values = episode.solved, episode.plan.values
    bias = uo.solve(mdp).bias
    played = record.played.ravel()
    pairs = np.flatnonzero(played)
    visits = episode.given.visits.ravel()[pairs]
    both = np.c_[bias, values]
    true = (mdp.transitions @ both)[pairs]
    seen = np.divide((record.counts @ bias)[pairs], visits, out=true[:, 0].copy(), where=visits > 0)
    try:
        places = (divmod(pair, model.n_actions) for pair in pairs.tolist())
        rows = (model.set(*place).maximize(episode.inner_problem(*place)[1]).argmax for place in places)
        hoped = np.reshape([row @ both for row in rows], (-1, 2))
    except uo.OracleError:
        hoped = np.full(true.shape, np.nan)
    terms = hoped[:, 0] - seen, seen - true[:, 0], (hoped - true) @ [-1, 1]
    return np.array(terms) @ played[pairs]

"""A small chain's exact law, by enumeration, and the same chain played by leaps."""

from collections import Counter, defaultdict

import numpy as np
from scipy import stats

from ucrlopt.agents.schedule import DETERMINISTIC, Schedule
from ucrlopt.simulation.leaps.leaper import Leaper
from ucrlopt.simulation.steps import DONE, STATE
from ucrlopt.simulation.world import World


def schedule_of(policy, limits):
    """From (S, A) probabilities and limits."""
    policy = np.array(policy, float)
    pairs = np.arange(len(policy)) * policy.shape[1] + policy.argmax(axis=1)
    cumulative = DETERMINISTIC if (policy.max(axis=1) == 1).all() else policy.cumsum(axis=1)
    return Schedule(pairs, cumulative, np.array(limits, float).ravel(), 2**62)


def exact_law(mdp, policy, limits, steps):
    """The chance of each (entry counts, last state, refused pair) from state 0."""
    rows, n_actions = mdp.transitions, mdp.n_actions
    going, ended = {((0,) * rows.nnz, 0): 1.0}, defaultdict(float)
    for _ in range(steps):
        before, going = going, defaultdict(float)
        for (counts, state), chance in before.items():
            for action, share in enumerate(policy[state]):
                pair = state * n_actions + action
                start, end = rows.indptr[pair : pair + 2].tolist()
                if share and sum(counts[start:end]) >= limits[state][action]:
                    ended[counts, state, pair] += chance * share
                elif share:
                    for entry in range(start, end):
                        after = (*counts[:entry], counts[entry] + 1, *counts[entry + 1 :])
                        going[after, int(rows.indices[entry])] += chance * share * rows.data[entry]
    return dict(ended) | {(*key, None): chance for key, chance in going.items()}


def leapt(mdp, policy, limits, steps, runs, seed=0):
    """The outcomes of many runs that leap however little it gains, and the leaper's notes."""
    world = World(mdp, 10**13, seed, None, "steps")
    motion, schedule = world.motion, schedule_of(policy, limits)
    motion.curves[:, 0] = np.inf
    leaper = Leaper(world.layout, motion, world.rows[2], mdp.n_states, eager=True)
    leaper.notes["thrift"] = 0
    outcomes = Counter()
    for _ in range(runs):
        motion.totals.tally[:] = motion.totals.visits[:] = 0
        motion.position[[DONE, STATE]] = 4, 0  # The first walk is as long as the root of the time.
        refused = leaper.go(schedule, 4 + steps, lambda: None)
        outcomes[tuple(motion.totals.tally.astype(int).tolist()), motion.position.item(STATE), refused] += 1
    return outcomes, leaper.notes


def fit(outcomes, law):
    """The chi-square test's p-value, with outcomes that are expected under 5 times pooled in order."""
    assert outcomes.keys() <= law.keys()
    runs, cells = outcomes.total(), [[0, 0.0]]
    for key in sorted(law, key=law.get, reverse=True):
        if cells[-1][1] >= 5:
            cells.append([0, 0.0])
        cells[-1][0] += outcomes[key]
        cells[-1][1] += runs * law[key]
    cells[-2:] = [np.sum(cells[-2:], axis=0)]
    return stats.chisquare(*np.transpose(cells)).pvalue

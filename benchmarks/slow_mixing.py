"""EVI with and without implicit steps, to the same tolerance: where mixing is slow, and where it is not."""

from _timing import one_thread, ratio, show

one_thread()

import numpy as np  # noqa: E402
from scipy import sparse  # noqa: E402

import ucrlopt as uo  # noqa: E402


def observed(name: str, rule: str, visits: float, unreachable: bool = False) -> uo.PlausibleMDP:
    """A model after ``visits`` plays of every pair, perhaps beside a rich state that nothing has led to."""
    mdp = uo.load(name)
    counts, rewards = (mdp.transitions * visits).ceil(), np.where(mdp.available, mdp.rewards, -np.inf)
    if unreachable:
        counts = sparse.block_diag([counts, np.zeros((mdp.n_actions, 1))], format="csr")
        rewards = np.vstack([rewards, np.full(mdp.n_actions, mdp.reward_range[1])])
    return uo.PlausibleMDP.from_counts(counts, rewards, rule)


def balls(name: str, shape: type[uo.Ball], radius: float) -> uo.PlausibleMDP:
    mdp = uo.load(name)
    return uo.PlausibleMDP(shape.batch(mdp.transitions, radius), mdp.rewards)


def compare(what: str, model: uo.PlausibleMDP, least: float) -> None:
    plans = {}

    def plan(accelerate: bool) -> None:
        plans[accelerate] = uo.evi(model, max_sweeps=10**9, accelerate=accelerate)

    speed = ratio(lambda: plan(False), lambda: plan(True), 3)
    assert abs(plans[True].gain_bounds[0] - plans[False].gain_bounds[0]) <= 1e-6 + plans[True].slack
    detail = f"{plans[True].sweeps:,} sweeps against {plans[False].sweeps:,}"
    show(what, speed, least=least, detail=detail)


if __name__ == "__main__":
    river = "ergodic-riverswim:1000"
    for rule in "ucrl2b", "mix-ucrl":
        compare(
            f"three-state:0 and an unreachable state, {rule}", observed("three-state:0", rule, 1e6, True), 20
        )
        compare(
            f"garnet:500 and an unreachable state, {rule}", observed("garnet:500,4,5,0", rule, 1e5, True), 20
        )
    compare(f"{river}, radius 0", balls(river, uo.L1Ball, 0), 20)
    for radius in 1e-4, 1e-3, 1e-2:
        compare(f"{river}, L1 radius {radius:g}", balls(river, uo.L1Ball, radius), 20)
    for rule in "ucrl-b", "ucrl3", "mix-ucrl":
        compare(f"{river}, {rule} at 1e8 visits", observed(river, rule, 1e8), 20)
    for name in (
        "riverswim:6",
        "two-room",
        "gym:Taxi-v4",
        "garnet:100,4,5,0",
        "garnet:1000,4,2,0",
        "garnet:10000,4,5,0",
    ):
        compare(f"{name}, L1 radius 0.01", balls(name, uo.L1Ball, 0.01), 0.5)

"""``ucrlopt solve``."""

import dataclasses
import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import ucrlopt as uo

from . import _options
from ._output import aside, print_json, print_table, say, some

if TYPE_CHECKING:
    from .._arrays import Ints

_QUICK_STATES, _QUICK_TRANSITIONS = 1000, 100_000
"""Up to here the diameter takes seconds at most."""


def solve(
    model: _options.Model,
    *,
    start: _options.Start = None,
    reward_range: _options.RewardRange = None,
    diameter: Annotated[
        bool, Option("--diameter", help="Compute the diameter and the bounds even on a large model.")
    ] = False,
    policy: Annotated[bool, Option("--policy", help="Show each state's action, gain and bias.")] = False,
    horizon: Annotated[str, Option(metavar="STEPS", help="Where the regret bounds are evaluated.")] = "1e5",
    delta: _options.Delta = 0.05,
    as_json: _options.Json = False,
) -> None:
    """Solve a model exactly, and describe its structure."""
    from .._arrays import failure_probability, whole
    from ..experiments._members import find_model

    steps, delta = whole(_options.count(horizon, "horizon"), "horizon"), failure_probability(delta)
    with aside():
        mdp = find_model(model, start=start, reward_range=reward_range)
    solution, shape = uo.solve(mdp), uo.structure(mdp)
    costly = diameter or (mdp.n_states <= _QUICK_STATES and mdp.transitions.nnz <= _QUICK_TRANSITIONS)

    def labels(states: "Ints") -> list[Any]:
        return [mdp.states[state] for state in states.tolist()]

    facts: dict[str, Any] = {
        "model": model,
        "states": mdp.n_states,
        "actions": mdp.n_actions,
        "pairs": mdp.n_pairs,
        "reward_range": mdp.reward_range,
        "gain": solution.gain,
        "residual": solution.residual,
        "bias_span": solution.bias_span,
        "max_variance": solution.variances.max(),
        "root_total_variance": math.sqrt(solution.variances.sum()),
        "structure": shape.kind,
        "structure_from_start": shape.kind_from_start,
        "closed_classes": shape.n_classes,
        "communicating_states": labels(shape.communicating),
        "transient_states": labels(shape.transient),
        "unreachable_states": labels(shape.unreachable),
        "max_successors": shape.max_successors,
    }
    if costly:
        bounds = uo.regret_bounds(mdp, steps, delta=delta)
        facts |= {
            "diameter": uo.diameter(mdp),
            "communicating_diameter": shape.diameter,
            "ergodic": shape.ergodic,
            "burnetas_katehakis": uo.burnetas_katehakis(mdp) if shape.ergodic else None,
            "horizon": steps,
            "delta": delta,
            "regret_bounds": {name: dataclasses.asdict(bound) for name, bound in bounds.items()},
        }
    else:
        facts["note"] = "The diameter and the regret bounds are costly at this size: ask with --diameter."
    if policy:
        actions = [mdp.actions[action] for action in solution.policy.tolist()]
        facts["policy"] = {"state": list(mdp.states), "action": actions}
        facts["policy"] |= {"gain": solution.gains, "bias": solution.bias}
    (print_json if as_json else _show)(facts)


def _show(facts: dict[str, Any]) -> None:
    say("{model}: {states:,} states, {actions:,} actions, {pairs:,} pairs".format(**facts), style="bold")
    kind = facts["structure"] + ", ergodic" * facts.get("ergodic", False)
    if facts["structure_from_start"] != facts["structure"]:
        kind += f"; {facts['structure_from_start']} from the start"
    rows = [
        ("gain", "{gain:.12g}  (residual {residual:.0e})".format(**facts)),
        ("reward range", "{:g} to {:g}".format(*facts["reward_range"])),
        ("bias span H", f"{facts['bias_span']:.8g}"),
        ("bias variance V", "at most {max_variance:.5g}, √ΣV = {root_total_variance:.5g}".format(**facts)),
        ("structure", kind),
    ]
    whole = facts["structure"] == "communicating"
    if not whole:
        groups = (f"{group}_states" for group in ("communicating", "transient", "unreachable"))
        rows.append(("closed classes", f"{facts['closed_classes']:,}"))
        rows += [(group.replace("_", " "), some(facts[group])) for group in groups if facts[group]]
    part = "" if whole else " on the communicating part"
    if "diameter" in facts:
        rows.append(
            ("diameter D", f"{'' if whole else 'infinite; '}{facts['communicating_diameter']:.8g}{part}")
        )
    rows.append(("most successors Γ", f"{facts['max_successors']:,}{part}"))
    if facts.get("ergodic"):
        rows.append(
            ("Burnetas-Katehakis C", f"{facts['burnetas_katehakis']:.6g}  (regret ≥ C log T in the limit)")
        )
    print_table(rows)
    say()
    if facts.get("regret_bounds"):
        say("Leading terms of regret bounds at T = {horizon:,}, δ = {delta:g}".format(**facts), style="bold")
        print_table(
            (name, f"{bound['value']:.2e}", bound["formula"] + ", order only" * bound["order_only"])
            for name, bound in facts["regret_bounds"].items()
        )
    else:
        say(facts.get("note", "No regret bound applies: what the start reaches is multichain."))
    if "policy" in facts:
        say()
        states = zip(*facts["policy"].values(), strict=True)
        lines = ((state, action, f"{gain:.8g}", f"{bias:.8g}") for state, action, gain, bias in states)
        print_table(lines, list(facts["policy"]), left=2)

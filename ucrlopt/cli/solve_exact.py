"""``ucrlopt solve`` on a known model: its gain first, then its structure, then what is costly."""

import dataclasses
import math

import ucrlopt as uo

from .output import abbreviate
from .solve_sheet import Sheet

_TOO_COSTLY = "The diameter and the regret bounds are costly at this size: ask with --diameter."
_UNCONFIRMED = "The diameter cannot be confirmed to six digits, so there are no regret bounds."


def describe(sheet: Sheet, mdp: "uo.MDP", horizon: int | None, delta: float, *, by_state: bool) -> None:
    """Without a ``horizon``, the diameter and the regret bounds are left out."""
    solution = _solution(sheet, mdp)
    _structure(sheet, mdp, costly=horizon is not None)
    sheet.text()
    if horizon is None:
        sheet.add(note=_TOO_COSTLY)
        sheet.text(_TOO_COSTLY)
    elif "diameter_bounds" in sheet.facts:
        sheet.add(note=_UNCONFIRMED)
        sheet.text(_UNCONFIRMED)
    else:
        _regret_bounds(sheet, mdp, horizon, delta)
    if by_state:
        actions = [mdp.actions[action] for action in solution.policy.tolist()]
        sheet.by_state(
            mdp.states, actions, gain=solution.gains, bias=solution.bias, occupancy=solution.occupancy
        )


def _solution(sheet: Sheet, mdp: "uo.MDP") -> "uo.Solution":
    solution = uo.solve(mdp)
    largest, root_total = solution.variances.max(), math.sqrt(solution.variances.sum())
    sheet.add(reward_range=mdp.reward_range, gain=solution.gain, residual=solution.residual)
    sheet.add(bias_span=solution.bias_span, max_variance=largest, root_total_variance=root_total)
    sheet.line("gain", f"{solution.gain:.12g}  (residual {solution.residual:.0e})")
    sheet.caveats(solution.caveats)
    sheet.line("reward range", "{:g} to {:g}".format(*mdp.reward_range))
    sheet.line("bias span H", f"{solution.bias_span:.8g}")
    sheet.line("bias variance V", f"at most {largest:.5g}, √ΣV = {root_total:.5g}")
    return solution


def _structure(sheet: Sheet, mdp: "uo.MDP", *, costly: bool) -> None:
    shape = uo.structure(mdp)
    groups = {
        "communicating": shape.communicating,
        "transient": shape.transient,
        "unreachable": shape.unreachable,
    }
    labelled = {group: [mdp.states[state] for state in states.tolist()] for group, states in groups.items()}
    sheet.add(
        structure=shape.kind, structure_from_start=shape.kind_from_start, closed_classes=shape.n_classes
    )
    sheet.add(**{f"{group}_states": labels for group, labels in labelled.items()})
    sheet.add(max_successors=shape.max_successors)

    is_whole = shape.kind == "communicating"
    part = "" if is_whole else " on the communicating part"
    from_start = f"; {shape.kind_from_start} from the start" * (shape.kind_from_start != shape.kind)
    sheet.line("structure", shape.kind + ", ergodic" * (costly and shape.ergodic) + from_start)
    if not is_whole:
        sheet.line("closed classes", f"{shape.n_classes:,}")
        for group in filter(labelled.get, labelled):
            sheet.line(f"{group} states", abbreviate(labelled[group]))
    sheet.line("most successors Γ", f"{shape.max_successors:,}{part}")
    if not costly:
        return
    sheet.add(ergodic=shape.ergodic)
    whole = "" if is_whole else "infinite; "
    try:
        sheet.add(diameter=uo.diameter(mdp), communicating_diameter=shape.diameter)
        sheet.line("diameter D", f"{whole}{shape.diameter:.8g}{part}")
    except uo.PrecisionError as error:
        sheet.add(diameter_bounds=error.bounds)
        sheet.line("diameter D", "{}between {} and {}{}".format(whole, *error.bounds, part))
    constant = uo.burnetas_katehakis(mdp) if shape.ergodic else None
    sheet.add(burnetas_katehakis=constant)
    if constant is not None:
        sheet.line("Burnetas-Katehakis C", f"{constant:.6g}  (regret ≥ C log T in the limit)")


def _regret_bounds(sheet: Sheet, mdp: "uo.MDP", horizon: int, delta: float) -> None:
    bounds = uo.regret_bounds(mdp, horizon, delta=delta)
    sheet.add(horizon=horizon, delta=delta)
    sheet.add(regret_bounds={name: dataclasses.asdict(bound) for name, bound in bounds.items()})
    if not bounds:
        sheet.text("No regret bound applies: what the start reaches is multichain.")
        return
    sheet.text(f"Leading terms of regret bounds at T = {horizon:,}, δ = {delta:g}", "bold")
    sheet.table(
        (name, f"{bound.value:.2e}", bound.formula + ", order only" * bound.order_only)
        for name, bound in bounds.items()
    )
    names_of: dict[str, list[str]] = {}
    for name, bound in bounds.items():
        for caveat in bound.caveats:
            names_of.setdefault(caveat, []).append(name)
    for caveat, names in names_of.items():
        sheet.text(f"{'All' if len(names) == len(bounds) else ', '.join(names)}: {caveat}")

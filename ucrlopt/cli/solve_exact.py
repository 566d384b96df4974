"""What ``ucrlopt solve`` says about a known model: its exact gain, its structure and its regret bounds."""

import dataclasses
import math
from pathlib import Path
from typing import NamedTuple

import ucrlopt as uo

from .._util.display import format_interval, format_lower, format_upper
from .output import abbreviate
from .solve_report import SolveReport

_DIAMETER_SKIPPED_NOTE = (
    "The diameter and the regret bounds are slow to compute at this size. Add --diameter to get them."
)
_DIAMETER_IMPRECISE_NOTE = "The diameter cannot be confirmed to six digits, so no regret bounds are given."


class ExactOptions(NamedTuple):
    """The options of ``solve`` that apply to the exact solution. ``horizon`` is that of the regret bounds."""

    minimize: bool
    horizon: int
    delta: float
    with_diameter: bool
    save_policy: Path | None


def describe_known_model(
    report: SolveReport, mdp: "uo.MDP", options: ExactOptions, *, by_state: bool
) -> None:
    """Report the gain first, then the structure, and last what is costly to compute."""
    from ..mdp.model import with_rewards_as_costs

    report.record(minimize=options.minimize, reward_range=mdp.reward_range)
    if options.minimize and not mdp.has_costs:
        mdp = with_rewards_as_costs(mdp)  # The regret bounds are for an agent that maximises the rewards.
    solution = uo.solve(mdp, minimize=options.minimize)
    _report_solution(report, mdp, solution)
    if options.save_policy is not None:
        report.save_policy(mdp, solution.policy, options.save_policy)
    _report_structure(report, mdp, with_ergodicity=options.with_diameter)
    if options.with_diameter:
        is_confirmed = _report_diameter(report, mdp)
        _report_lower_bound(report, mdp)
        report.print_text()
        if is_confirmed:
            _report_regret_bounds(report, mdp, options.horizon, options.delta)
        else:
            report.add_note(_DIAMETER_IMPRECISE_NOTE)
    else:
        report.print_text()
        report.add_note(_DIAMETER_SKIPPED_NOTE)
    if by_state:
        report.add_state_table(
            mdp, solution.policy, gain=solution.gains, bias=solution.bias, occupancy=solution.occupancy
        )


def _report_solution(report: SolveReport, mdp: "uo.MDP", solution: "uo.Solution") -> None:
    from .._util.costs import negated_interval

    max_variance = solution.variances.max()
    root_total_variance = math.sqrt(solution.variances.sum())
    report.record(
        gain=solution.gain,
        residual=solution.residual,
        bias_span=solution.bias_span,
        max_variance=max_variance,
        root_total_variance=root_total_variance,
    )
    report.print_field(
        "average cost" if mdp.has_costs else "gain",
        f"{solution.gain:.12g}  (Bellman residual {format_upper(solution.residual, 1)})",
    )
    report.add_caveats(solution.caveats)
    if mdp.has_costs:
        report.print_field("cost range", "{:g} to {:g}".format(*negated_interval(*mdp.reward_range)))
    else:
        report.print_field("reward range", "{:g} to {:g}".format(*mdp.reward_range))
    report.print_field("bias span H", f"{solution.bias_span:.8g}")
    variances = f"at most {format_upper(max_variance, 5)}, and √(sum over pairs) = {root_total_variance:.5g}"
    report.print_field("bias variance", variances)


def _report_structure(report: SolveReport, mdp: "uo.MDP", *, with_ergodicity: bool) -> None:
    structure = uo.structure(mdp)
    report.record(
        structure=structure.kind,
        structure_from_start=structure.kind_from_start,
        closed_classes=structure.n_classes,
    )
    description: str = structure.kind
    if with_ergodicity and structure.ergodic:
        description += ", ergodic"
    if structure.kind_from_start != structure.kind:
        description += f"; the states that the start can reach are {structure.kind_from_start}"
    report.print_field("structure", description)

    communicates = structure.kind == "communicating"
    if not communicates:
        report.print_field("closed classes", f"{structure.n_classes:,}")
    for group, states in (
        ("communicating", structure.communicating),
        ("transient", structure.transient),
        ("unreachable", structure.unreachable),
    ):
        labels = [mdp.states[state] for state in states.tolist()]
        report.json[f"{group}_states"] = labels
        if labels and not communicates:
            report.print_field(f"{group} states", abbreviate(labels))

    report.record(max_successors=structure.max_successors)
    scope = "" if communicates else " on the communicating part"
    report.print_field("next states Γ", f"at most {structure.max_successors:,} for each pair{scope}")
    if with_ergodicity:
        report.record(ergodic=structure.ergodic)


def _report_diameter(report: SolveReport, mdp: "uo.MDP") -> bool:
    """Report the diameter, or bounds on it, and return whether it was confirmed to six digits."""
    structure = uo.structure(mdp)
    try:
        report.record(diameter=uo.diameter(mdp), communicating_diameter=structure.diameter)
    except uo.PrecisionError as error:
        report.record(diameter_bounds=error.bounds)
        text, is_confirmed = format_interval(*error.bounds), False
    else:
        text, is_confirmed = f"{structure.diameter:.8g}", True
    if structure.kind != "communicating":
        text = f"infinite; {text} on the communicating part"
    report.print_field("diameter D", text)
    return is_confirmed


def _report_lower_bound(report: SolveReport, mdp: "uo.MDP") -> None:
    constant = uo.burnetas_katehakis(mdp) if uo.structure(mdp).ergodic else None
    report.record(burnetas_katehakis=constant)
    if constant is not None:
        report.print_field(
            "Burnetas-Katehakis C", f"{format_lower(constant)}  (regret ≥ C log T in the limit)"
        )


def _report_regret_bounds(report: SolveReport, mdp: "uo.MDP", horizon: int, delta: float) -> None:
    bounds = uo.regret_bounds(mdp, horizon, delta=delta)
    as_dicts = {name: dataclasses.asdict(bound) for name, bound in bounds.items()}
    report.record(horizon=horizon, delta=delta, regret_bounds=as_dicts)
    if not bounds:
        report.print_text("No regret bound applies, because the model is multichain from its start.")
        return

    rows = []
    names_by_caveat: dict[str, list[str]] = {}
    for name, bound in bounds.items():
        formula = f"{bound.formula}, order only" if bound.order_only else bound.formula
        format_bound = format_lower if name == "minimax" else format_upper  # The others are upper bounds.
        rows.append((name, f"{float(format_bound(bound.value, 3)):.2e}", formula))
        for caveat in bound.caveats:
            names_by_caveat.setdefault(caveat, []).append(name)
    report.print_text(f"Leading terms of regret bounds at T = {horizon:,}, δ = {delta:g}", "bold")
    report.print_table(rows)
    for caveat, names in names_by_caveat.items():
        subject = "All" if len(names) == len(bounds) else ", ".join(names)
        report.print_text(f"{subject}: {caveat}")

"""Tables of models and of policies.

A model's table has one transition in each row, under the headings state, action, next_state, probability and
reward. It may have cost in place of reward, and may add the column state_labels, which `label_column`
describes. There are three variants:

- A table with the column outcome has one row for each outcome of each pair. See `outcome_columns`.
- An interval table has lower and upper in place of probability, and may add lower_reward or lower_cost.
- A table in the format of the library CRAAM may list several models, which its column idoutcome tells apart.
  It is read as their *interval hull*: for each transition, the narrowest interval that holds its probability
  in every model, and likewise for its reward.

`delimited_text` deals with the syntax.
"""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._util.arrays import Ints, Label
from .._util.errors import InputError
from ..mdp.checks import choose_reward_range
from ..mdp.rewards import group_means
from ..mdp.state_labels import NO_LABELS
from .delimited_text import LOG_ALIASES, DelimitedTable, find_column
from .files import draft_model_file, name_file_in_errors
from .label_column import LABEL_ALIASES, LABEL_COLUMN, format_label_column, read_label_column
from .listing import TransitionListing, is_far_from_one, negated_ends
from .outcome_columns import OUTCOME_ALIASES, OUTCOME_COLUMNS, with_outcomes

_TRANSITION_COLUMNS = ("state", "action", "next_state")
_NUMBER_COLUMNS = ("probability", "lower", "upper", "reward", "lower_reward")
_COST_COLUMNS = ("cost", "lower_cost", "upper_cost")
_BOUND_ALIASES = {
    "lower": ["lower_bound", "lower_probability", "probability_lower"],
    "upper": ["upper_bound", "upper_probability", "probability_upper"],
}
_INTERVAL_HULL_CAVEAT = (
    "the models in the column idoutcome were replaced by intervals that contain them all, separately for "
    "each state-action pair, so the worst case may be worse, and the best case better, than in any one of "
    "those models"
)
_UNREAD_COSTS_WARNING = (
    "the table has the columns reward and cost, so the costs are ignored. Remove or rename the column that "
    "you do not mean"
)
_FORMULA_PREFIXES = ("=", "+", "-", "@")
"""A spreadsheet runs a cell that begins with one of these as a formula."""


def read_table(path: Path, *, intervals: bool) -> TransitionListing:
    """Return the transitions that a table lists, checked. `read_listing` describes ``intervals``."""
    table = DelimitedTable(
        path,
        required=_TRANSITION_COLUMNS,
        optional=(*OUTCOME_COLUMNS, LABEL_COLUMN, *_COST_COLUMNS, *_NUMBER_COLUMNS, "idoutcome"),
        repeatable=(*OUTCOME_COLUMNS, LABEL_COLUMN, *_COST_COLUMNS),
        aliases=_BOUND_ALIASES | OUTCOME_ALIASES | LABEL_ALIASES,
        expected_header=(
            *_TRANSITION_COLUMNS,
            "lower and upper" if intervals else "probability",
            "reward or cost",
        ),
    )
    has_costs = table.has("cost") and not table.has("reward")
    if has_costs:
        _check_cost_columns(table)
    reward_column = "cost" if has_costs else "reward"
    table.require(reward_column)
    has_bounds = table.has("lower") or table.has("upper")
    if has_bounds and (intervals or not table.has("probability")):
        lower_column, upper_column = "lower", "upper"
        lower_reward_column = (
            f"lower_{reward_column}" if table.has(f"lower_{reward_column}") else reward_column
        )
    else:
        lower_column = upper_column = "probability"
        lower_reward_column = reward_column
    number_columns = list(dict.fromkeys([lower_column, upper_column, lower_reward_column, reward_column]))
    table.require(*number_columns)
    numbers = table.numbers(*number_columns)
    lower_reward, upper_reward = numbers[lower_reward_column], numbers[reward_column]
    if has_costs:
        lower_reward, upper_reward = negated_ends(lower_reward, upper_reward)

    states, state_and_successor = table.labels("state", "next_state")
    state, successor = np.split(state_and_successor, 2)
    actions, action = table.labels("action")
    label_column = read_label_column(table, state, len(states))
    warnings = [] if label_column.warning is None else [label_column.warning]
    if table.has("cost") and not has_costs:
        warnings.append(_UNREAD_COSTS_WARNING)
    listing = TransitionListing(
        states=states,
        actions=actions,
        state=state,
        action=action,
        successor=successor,
        lower=numbers[lower_column],
        upper=numbers[upper_column],
        lower_reward=lower_reward,
        upper_reward=upper_reward,
        lines=np.array(table.lines),
        state_labels=label_column.labels,
        has_costs=has_costs,
        settings={"name": path.stem},
        has_unread_intervals=has_bounds and lower_column == "probability",
        warnings=tuple(warnings),
    )
    listing.check_rows()
    # If every pair has a single distribution, the column idoutcome makes no difference and is ignored.
    if table.has("idoutcome") and _some_pair_sums_above_one(listing):
        table.require("idoutcome")
        return _interval_hull(listing, model_index=table.labels("idoutcome").index_of_cell)
    if table.has("outcome") and not intervals and listing.is_one_model:
        listing = with_outcomes(listing, table)
    try:
        listing.check_sums(listing.pair)
    except InputError as error:
        if listing.why_no_outcomes is None:
            raise
        # A repeated, missing or mistyped outcome spoils the sum too, and its fault gives the exact line.
        raise InputError(f"{error}. See also {listing.why_no_outcomes}") from None
    return listing


def _check_cost_columns(table: DelimitedTable) -> None:
    """Refuse a table of costs with a column that would be ignored, though it seems to give costs too."""
    for name in _COST_COLUMNS:
        find_column(table.headings, name)  # This refuses a heading that appears twice.
    for name in ("lower_reward", "upper_cost"):
        if table.has(name):
            raise InputError(
                f"a table with the column cost cannot have the column {name}. For an interval of costs, give "
                "the lower end under lower_cost and the upper end under cost"
            )


def _some_pair_sums_above_one(listing: TransitionListing) -> bool:
    """Return whether the probabilities of some pair exceed 1 by more than the tolerance."""
    sums = np.bincount(listing.pair, listing.lower).astype(np.float64, copy=False)
    return bool(is_far_from_one(sums[sums > 1]).any())


def _interval_hull(listing: TransitionListing, model_index: Ints) -> TransitionListing:
    """Return the interval hull of the models in a listing.

    Args:
        listing: L rows, in which a pair has one distribution for each model that lists it.
        model_index: (L,) The model that each row belongs to.
    """
    pair = listing.pair
    # Number the distributions. Each belongs to one pair in one model.
    pair_and_model = pair * (model_index.max() + 1) + model_index
    _, first_row, distribution = np.unique(pair_and_model, return_index=True, return_inverse=True)
    listing.check_sums(distribution, " under this idoutcome")
    n_distributions = np.bincount(pair[first_row])

    # Sort the rows of positive probability by transition, and then by distribution.
    transition = pair * len(listing.states) + listing.successor
    order = np.lexsort((distribution, transition))
    order = order[listing.upper[order] > 0]

    # First merge the rows in which one distribution lists the same transition.
    is_new_transition = np.diff(transition[order], prepend=-1) != 0
    is_new_distribution = np.diff(distribution[order], prepend=-1) != 0
    merge_starts = np.flatnonzero(is_new_transition | is_new_distribution)
    lower = np.add.reduceat(listing.lower[order], merge_starts)
    upper = np.add.reduceat(listing.upper[order], merge_starts)
    lower_reward = group_means(listing.lower_reward[order], listing.upper[order], merge_starts)
    upper_reward = group_means(listing.upper_reward[order], listing.upper[order], merge_starts)
    merged_rows = order[merge_starts]

    # Then take each transition's extremes over the distributions. One that omits it gives it probability 0.
    _, starts, n_listed = np.unique(transition[merged_rows], return_index=True, return_counts=True)
    rows = merged_rows[starts]
    is_in_every_distribution = n_listed == n_distributions[pair[rows]]
    return replace(
        listing,
        state=listing.state[rows],
        action=listing.action[rows],
        successor=listing.successor[rows],
        lines=listing.lines[rows],
        lower=np.where(is_in_every_distribution, np.minimum.reduceat(lower, starts), 0.0),
        upper=np.maximum.reduceat(upper, starts),
        lower_reward=np.minimum.reduceat(lower_reward, starts),
        upper_reward=np.maximum.reduceat(upper_reward, starts),
        caveats=(_INTERVAL_HULL_CAVEAT,),
        why_not_one_model="the column idoutcome distinguishes several models",
    )


def write_table(listing: TransitionListing, path: Path, *, intervals: bool, table_only: bool) -> None:
    """Write a table as CSV, then read it back and raise an error if it gives another model.

    The file is written before it is checked, so ``path`` should come from `draft_model_file`. With
    ``intervals``, the columns lower and upper take the place of probability. ``table_only`` leaves out the
    state labels and skips the check, and so accepts the loss of what a table has no place for.
    """
    if table_only:
        _write_csv(replace(listing, state_labels=NO_LABELS), path, intervals=intervals)
        return
    _write_csv(listing, path, intervals=intervals)
    advice = "Pass table_only=True to accept that" if intervals else "Use .npz, or pass table_only=True"
    try:
        reread = read_table(path, intervals=intervals)
    except InputError as error:
        raise InputError(f"the table could not be loaded again after saving ({error}). {advice}") from None
    losses = _describe_losses(listing, reread, intervals=intervals)
    if losses:
        raise InputError(f"a table would lose {' and '.join(losses)}. {advice}")


def _write_csv(listing: TransitionListing, path: Path, *, intervals: bool) -> None:
    outcome_labels = _outcome_labels(listing)
    _refuse_formulas([*listing.states, *listing.actions, *outcome_labels], "Rename it, or use .npz or .drn")
    states = np.array(listing.states, object)
    actions = np.array(listing.actions, object)
    columns = {
        "state": states[listing.state],
        "action": actions[listing.action],
        "next_state": states[listing.successor],
    }
    if intervals:
        columns["lower"] = listing.lower
        columns["upper"] = listing.upper
    else:
        columns["probability"] = listing.upper
    reward_column = "cost" if listing.has_costs else "reward"
    lowest, highest = listing.stated_rewards
    if (lowest < highest).any():
        columns[f"lower_{reward_column}"] = lowest
    columns[reward_column] = highest
    # These come last, so that the other columns have the same positions in every table.
    if listing.outcomes is not None:
        columns["outcome"] = np.array(outcome_labels, object)[listing.outcomes.index_of_row]
        if listing.outcomes.structure.n_groups > 1:
            columns["group"] = listing.outcomes.structure.groups[listing.state, listing.action]
    if listing.state_labels:
        columns[LABEL_COLUMN] = np.array(format_label_column(listing.state_labels), object)[listing.state]

    cells = [column.tolist() for column in columns.values()]
    _write_rows(path, columns.keys(), zip(*cells, strict=True))


def _refuse_formulas(labels: Iterable[Label], advice: str) -> None:
    for label in labels:
        if isinstance(label, str) and label.lstrip().startswith(_FORMULA_PREFIXES):
            raise InputError(f"a spreadsheet would run the label {label!r} as a formula. {advice}")


def _write_rows(path: Path, headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(headings)
        writer.writerows(rows)


def _describe_losses(written: TransitionListing, reread: TransitionListing, *, intervals: bool) -> list[str]:
    """Return a phrase for each thing that differs once a table has been written and read back."""
    losses = []
    if list(written.states) != list(reread.states):
        losses.append("the labels or order of its states")
    if list(written.actions) != list(reread.actions):
        losses.append("the labels or order of its actions")
    if _outcome_labels(written) != _outcome_labels(reread):
        losses.append("the labels or order of its outcomes")
    lost_label = _first_lost_state_label(written, reread)
    if lost_label is not None:
        losses.append(f"the state label {lost_label!r}")

    # A table holds no settings, so the model that is read from it has the default ones.
    settings = written.settings
    default_start = np.arange(len(reread.states)) == 0
    default_range = choose_reward_range(reread.upper_reward[reread.upper > 0])
    if not np.array_equal(settings.get("start", default_start), default_start):
        losses.append("its start")
    if settings.get("reward_range", default_range) != default_range:
        losses.append("its reward_range")
    if settings.get("reward_distribution", "fixed") != "fixed":
        losses.append("its reward_distribution")

    # With a single state, pair rewards and transition rewards are the same thing. In an interval model, a
    # successor that is not listed stays impossible, so its reward never matters. With outcomes, the kind of
    # rewards follows from them.
    can_tell_rewards_apart = not intervals and len(reread.states) > 1 and written.outcomes is None
    if can_tell_rewards_apart and reread.has_pair_rewards and not written.declares_pair_rewards:
        losses.append(
            "the fact that its rewards depend on the next state (each pair lists only one next state)"
        )
    return losses


def _first_lost_state_label(written: TransitionListing, reread: TransitionListing) -> str | None:
    """Return the name of a state label that was not read back, as one with no state is not, or None."""
    return next((name for name in written.state_labels if name not in reread.state_labels), None)


def _outcome_labels(listing: TransitionListing) -> list[Label]:
    return [] if listing.outcomes is None else list(listing.outcomes.structure.labels)


def write_policy(policy: Mapping[Label, Label], path: Path) -> None:
    """Write a mapping from the labels of states to those of actions, as a table that `read_policy` reads."""
    with draft_model_file(path) as draft:
        _refuse_formulas([*policy, *policy.values()], "Rename it")
        _write_rows(draft, ("state", "action"), policy.items())


def read_policy(path: Path) -> dict[Label, Label]:
    """Return the policy in a table with the columns state and action, as a mapping between labels."""
    path = path.expanduser()
    with name_file_in_errors(path):
        table = DelimitedTable(path, required=("state", "action"), aliases=LOG_ALIASES)
        states, state_index = table.labels("state")
        actions, action_index = table.labels("action")
        policy: dict[Label, Label] = {}
        for row in range(len(table.lines)):
            state, action = states[state_index[row]], actions[action_index[row]]
            if policy.setdefault(state, action) != action:
                raise table.error(row, f"state {state!r} is given a second action")
        return policy

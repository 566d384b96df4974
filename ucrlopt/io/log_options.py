"""What a user states about a log, and the error that lists what they have not."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from .._util.arrays import Label
from .._util.errors import InputError
from .._util.validation import check_integer
from .log_columns import bare

Needs: TypeAlias = dict[str, str]
"""For each option that is missing, what it must say."""

NEEDS: Needs = {
    "states": "every state's label, or their number, or 'seen' if the log shows them all. A state that was "
    "never seen may change the gain.",
    "actions": "every action's label, or their number, or 'seen'. The optimal gain depends on them, though a "
    "given policy's does not.",
    "reward_range": "the least and the greatest reward that a step can pay. A rare reward that the log lacks "
    "may change the gain.",
}
"""What an interval needs beyond the steps of a log."""

_MODES = {"nextstep": "next-step", "samestep": "same-step", "disabled": "disabled"}
_KINDS_OF_END = ("terminated", "truncated", "either")


class Unstated(InputError):
    """The user has not stated all that an interval rests on."""

    def __init__(self, needs: Needs) -> None:
        super().__init__(needs)
        self.needs = needs

    def __str__(self) -> str:
        lines = [f"  {option}: {reason}" for option, reason in self.needs.items()]
        return "\n".join(["an interval rests on facts that the log does not show. State them:", *lines])


@dataclass(frozen=True)
class Conventions:
    """What the user says about how a log was written. These are the options of `load_log`, checked."""

    restart: Label | None
    autoreset_mode: str | None
    max_episode_steps: float | None
    num_envs: int | None
    done: str | None


def conventions(
    restart: Label | None,
    autoreset_mode: str | Enum | None,
    max_episode_steps: float | None,
    num_envs: int | None,
    done: str | None = None,
) -> Conventions:
    mode = None
    if autoreset_mode is not None:
        mode = _MODES.get(bare(str(getattr(autoreset_mode, "value", autoreset_mode))))
        if mode is None:
            raise InputError(
                f"autoreset_mode must be next-step, same-step or disabled, not {autoreset_mode!r}"
            )
    if max_episode_steps is not None and max_episode_steps != math.inf:
        max_episode_steps = check_integer(max_episode_steps, "max_episode_steps")
    if num_envs is not None:
        num_envs = check_integer(num_envs, "num_envs")
    if done is not None and str(done).removesuffix("-late") not in _KINDS_OF_END:
        raise InputError(f"done must be terminated, truncated or either, with or without -late, not {done!r}")
    return Conventions(restart, mode, max_episode_steps, num_envs, done)

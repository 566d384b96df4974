"""The syntax of Storm's explicit format, DRN, line by line."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._util.errors import InputError
from .drn_values import Interval, ValueParser, is_number

NOTE = "// ucrlopt: "
"""Starts a comment with JSON for what the format has no place for."""

_SECTIONS = ("type", "value_type", "parameters", "placeholders", "reward_models", "nr_states", "nr_choices")
_COMMENT = re.compile(r'("[^"]*")|//.*')
_STATE = re.compile(r"state\s+(\d{1,12})(?!\S)(.*)", re.ASCII)
_ACTION = re.compile(r"action\s+([^\[]*?)\s*(?:\[(.*)\])?")
_LABEL = re.compile(r'"[^"]*"|\S+')
_REWARDS = re.compile(r'"[^"]*"|\[((?:[^\[\]]|\[[^\[\]]*\])*)\]')
_REWARD = re.compile(r",(?![^\[]*\])")
_ZERO = Interval(0.0, 0.0)


class Reader:
    """Takes a file's lines in order. An error is about the current line.

    Args:
        options: What follows the colon in ``FILE.drn:cost,p=0.3``: a choice of rewards, and the values of
            the file's parameters.

    Attributes:
        paying: The name of a reward model, or of a state label that is to pay 1.
    """

    def __init__(self, text: str, options: str | None) -> None:
        self.line = 0
        self.notes: dict[str, Any] = {}
        self.header: dict[str, str] = {}
        self.header_lines: dict[str, int] = {}
        self.state_lines: list[int] = []
        self.initial: list[int] = []
        self.choices: list[tuple[int, str, float, float]] = []
        """The state, name, and least and greatest reward of each action."""
        self.transitions: list[tuple[int, int, float, float, int]] = []
        """The choice, successor, least and greatest probability, and line of each transition."""
        self._lines = self._content(text)
        self.paying = options
        self._values = ValueParser(None)
        self._placeholders: dict[int, str] = {}
        self._models_line = ""
        self._models: list[str] = []
        self._n_rewards = 0
        self._labels: set[str] = set()
        self._state_reward = _ZERO
        self._awaited = "state"

    def _content(self, text: str) -> Iterator[str]:
        """The lines that hold more than a comment, without it, and with their indentation."""
        for number, line in enumerate(text.split("\n"), 1):
            if line.startswith(NOTE):
                self.line = number
                self.notes = _notes(line)
            elif content := (_COMMENT.sub(r"\1", line) if "//" in line else line).rstrip():
                self.line = number
                yield content

    def read(self) -> None:
        self._read_header()
        for line in map(str.lstrip, self._lines):
            if line[0].isdigit():
                self._transition(line)
            elif match := _STATE.fullmatch(line):
                self._state(int(match[1]), match[2])
            elif match := _ACTION.fullmatch(line):
                self._action(match[1].strip('"'), match[2])
            else:
                raise InputError(f"{line[:60]!r} is no state, action or transition")
        if self._awaited:
            raise InputError(f"the file ends before its next {self._awaited}")
        self._check_count("nr_states", len(self.state_lines))
        self._check_count("nr_choices", len(self.choices))
        if self.paying is not None and self.paying not in {*self._models, *self._labels}:
            known = ", ".join([*filter(None, self._models), *sorted(self._labels)[:10]]) or "nothing"
            raise self._fault(
                "reward_models", f"{self.paying!r} is no reward model or label. Choose from: {known}"
            )

    def _read_header(self) -> None:
        key = None
        for indented in self._lines:
            line = indented.lstrip()
            if match := re.fullmatch(r"@(\w+)\s*:?\s*(.*)", line):
                key = match[1]
                if key == "model":
                    return self._check_header()
                if key not in _SECTIONS:
                    raise InputError(f"@{key[:60]} is not among the sections @{', @'.join(_SECTIONS)}")
                if key in self.header:
                    raise InputError(f"@{key} appears twice")
                self.header[key] = match[2]
                self.header_lines[key] = self.line
            elif key is None or _STATE.fullmatch(line):
                raise InputError(f"expected {'@type' if key is None else '@model'}, not {line[:60]!r}")
            elif key == "placeholders":
                self._placeholders[self.line] = line
            else:
                self.header[key] = f"{self.header[key]} {line}".strip()
                if key == "reward_models":
                    self._models_line = indented
        raise InputError("the file ends before @model")

    def _fault(self, key: str, message: str) -> InputError:
        """An error about a line of the header."""
        self.line = self.header_lines.get(key, self.line)
        return InputError(message)

    def _check_header(self) -> None:
        kind = self.header.get("type", "missing")
        if kind.upper() not in ("MDP", "DTMC"):
            raise self._fault("type", f"the @type is {kind[:60]!r}, not MDP or DTMC")
        parameters = self._take_parameters()
        if parameters or self.header.get("value_type") == "parametric":
            self._values = ValueParser(parameters)
        for number, line in self._placeholders.items():
            self.line = number
            self._values.define(line)
        self._models = self.header.get("reward_models", "").split()

    def _take_parameters(self) -> dict[str, str]:
        """The parameters' values, from the options. What is left of those chooses the rewards."""
        names = self.header.get("parameters", "").split()
        values: dict[str, str] = {}
        rest = []
        for option in (self.paying or "").split(","):
            name, equals, value = (part.strip() for part in option.partition("="))
            if not equals or name not in names:
                rest.append(option)
            elif name in values or not is_number(value):
                raise self._fault("parameters", f"give {name} one number, such as 0.4 or 2/5")
            else:
                values[name] = value
        if lacking := [name for name in names if name not in values]:
            example = ",".join(f"{name}=0.5" for name in lacking[:10])
            raise self._fault(
                "parameters", f"the model has parameters. Give values, as in FILE.drn:{example}"
            )
        self.paying = ",".join(rest) or None
        return values

    def _check_count(self, key: str, found: int) -> None:
        if self.header.get(key, str(found)) != str(found):
            raise self._fault(key, f"@{key} is {self.header[key][:60]!r}, but the file lists {found}")

    def _reward(self, text: str | None) -> Interval:
        """The chosen reward among those in brackets."""
        if text is None:
            return _ZERO
        rewards = [self._values.interval(part) for part in _REWARD.split(text)]
        if not self._n_rewards:
            self._n_rewards = len(rewards)
            self._name_rewards()
        if len(rewards) != self._n_rewards:
            raise InputError(f"there are {len(rewards)} rewards here, and {self._n_rewards} above")
        if self.paying is None and len(rewards) == 1:
            return rewards[0]
        name = self.paying or ""
        return rewards[self._models.index(name)] if name in self._models else _ZERO

    def _name_rewards(self) -> None:
        """Match the names to the first rewards in the file, which show whether one model has no name.

        Storm writes a space after each name, so a model without one shows only as a further space.
        That model is the default, which is meant when none is chosen.
        """
        named = self._models
        if self._n_rewards == len(named) + 1:
            self._models = re.split(r"[ \t]", self._models_line + " ")[: self._n_rewards]
        if len(self._models) != self._n_rewards or list(filter(None, self._models)) != named:
            raise InputError(f"there are {self._n_rewards} rewards, but @reward_models names {len(named)}")
        if self.paying is None and len(named) > 1 and "" not in self._models:
            advice = f"Choose one, as in FILE.drn:{named[0]}"
            raise self._fault("reward_models", f"the reward models are {', '.join(named)}. {advice}")

    def _state(self, number: int, rest: str) -> None:
        if self._awaited not in ("", "state"):
            raise InputError(f"the state above lacks its {self._awaited}. If it is absorbing, give it a loop")
        if number != len(self.state_lines):
            raise InputError(f"expected state {len(self.state_lines)}, not state {number}")
        brackets = [match for match in _REWARDS.finditer(rest) if match[1] is not None]
        if brackets:
            rest = f"{rest[: brackets[0].start()]} {rest[brackets[0].end() :]}"
        words = _LABEL.findall(rest)
        if any(set(word) & set("[]") for word in words if not word.startswith('"')):
            raise InputError("a state's rewards go in one pair of brackets")
        names = {word.strip('"') for word in words}
        self._state_reward = self._reward(brackets[0][1] if brackets else None)
        if self.paying in names and self.paying not in self._models:
            self._state_reward = Interval(1.0, 1.0)
        if "init" in names:
            self.initial.append(number)
        self._labels |= names
        self.state_lines.append(self.line)
        self._awaited = "action"

    def _action(self, name: str, rewards: str | None) -> None:
        if self._awaited not in ("", "action"):
            raise InputError(f"expected a {self._awaited} before this action")
        reward = self._reward(rewards)
        low = reward.low + self._state_reward.low
        high = reward.high + self._state_reward.high
        self.choices.append((len(self.state_lines) - 1, name, low, high))
        self._awaited = "transition"

    def _transition(self, line: str) -> None:
        if self._awaited not in ("", "transition"):
            raise InputError(f"expected its {self._awaited} before this transition")
        successor, colon, value = line.partition(":")
        if not colon or len(successor) > 20 or not successor.rstrip().isdecimal():
            raise InputError(f"{line[:60]!r} is not a transition, such as 3 : 0.4")
        self.transitions.append(
            (len(self.choices) - 1, int(successor), *self._values.interval(value), self.line)
        )
        self._awaited = ""


def _notes(line: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        notes = json.loads(line.removeprefix(NOTE))
        kinds = {
            "states": list,
            "actions": dict,
            "start": list,
            "caveats": list,
            "reward_range": list,
            "transition_rewards": list,
            "reward_distribution": str,
        }
        if isinstance(notes, dict) and all(
            isinstance(notes.get(key, kind()), kind) for key, kind in kinds.items()
        ):
            return notes
    raise InputError("this comment is damaged. Delete it to load the model without its labels and settings")

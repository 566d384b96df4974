"""The syntax of DRN, the explicit text format of the model checker Storm.

A file has a header of sections, each of which begins with @, and then the model::

    @type: MDP
    @reward_models
    profit
    @model
    state 0 [0] init
        action run [10]
            0 : 0.75
            1 : 1/4
    state 1 [0] worn
        action replace [-15]
            0 : [0.9, 1]

Terms:
    choice: An ``action`` line, with the transitions below it. A choice belongs to one state.
    reward model: One of several named reward functions. The brackets of a state or a choice hold a reward
        for each reward model. A step pays its state's reward plus its choice's.
    state label: A word after a state's number, such as ``init`` for an initial state. Many states may share
        one. A label with other characters than those of a word stands in quotation marks.
    value: A probability or a reward. It is a decimal, a fraction, an interval, a *placeholder* such as ``$0``
        that the header defines, or a rational function of *parameters* that the header names.

`parse_drn` reads the header into a `_DrnHeader`, and the rest with `_ModelParser`. Both take their lines
from `_LineReader` and leave values to `_ValueParser`.
"""

import ast
import json
import math
import operator
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias, TypedDict, cast

from .._util.arrays import Label
from .._util.errors import InputError
from .._util.text import counted
from .files import excerpt

METADATA_PREFIX = "// ucrlopt: "
"""This begins the comment that holds a file's `DrnMetadata` as JSON."""

_NAMES_SHOWN = 10
"""How many state labels or parameters an error message lists."""


class DrnMetadata(TypedDict, total=False):
    """What a saved model holds that DRN has no place for."""

    start: list[float]  # The probability of each initial state.
    reward_range: tuple[float, float]
    reward_distribution: str
    actions: dict[str, Label]  # The action's label for each name of a choice.
    states: list[Label]
    labels: dict[str, list[int]]  # The states of each state label that the lines of the states cannot give.
    has_costs: bool  # Whether the file lists costs, which are the model's rewards with their signs changed.
    caveats: list[str]
    transition_rewards: list[list[float]]  # The arrays index, listed and default of a `TransitionRewards`.


_JSON_TYPE_OF_METADATA = {
    "start": list,
    "reward_range": list,
    "reward_distribution": str,
    "actions": dict,
    "states": list,
    "labels": dict,
    "has_costs": bool,
    "caveats": list,
    "transition_rewards": list,
}

# These are plain tuples because a file may have millions of each, and named tuples are slow to build.
_Choice: TypeAlias = tuple[int, str, float, float]
_Transition: TypeAlias = tuple[int, int, int, float, float]


class DrnContents(NamedTuple):
    """A parsed DRN file.

    Attributes:
        state_labels: The states that have each state label, in ascending order.
        choices: For each choice, (state, name, lower reward, upper reward). The state's reward is included.
        transitions: For each transition, (index of its choice, successor, line, lower probability, upper
            probability).
        chosen_reward: The reward model or state label that the user chose, or None.
        metadata: The file's metadata, which may be empty. Only the outer type of each entry is checked.
    """

    n_states: int
    state_labels: dict[str, list[int]]
    choices: list[_Choice]
    transitions: list[_Transition]
    chosen_reward: str | None
    metadata: DrnMetadata


def parse_drn(text: str, options: str | None, *, needs_rewards: bool = True) -> DrnContents:
    """Parse the text of a DRN file. An error names the line at fault.

    ``options`` is what follows the colon in ``FILE.drn:cost,p=0.3``. It gives a value to each of the file's
    parameters. It may also choose a reward model, or a state label whose states are to pay 1. A file with
    several reward models needs that choice. Without ``needs_rewards``, its rewards are 0 if none is chosen.
    """
    lines = _LineReader(text)
    try:
        header = _DrnHeader(lines, options)
        return _ModelParser(lines, header, needs_rewards=needs_rewards).parse()
    except InputError as error:
        raise InputError(f"line {max(lines.number, 1)}: {error}") from None


# Lines.

_QUOTED_TEXT_OR_COMMENT = re.compile(r'("[^"]*")|//.*')


class _LineReader:
    """An iterator over the lines that hold more than a comment. The header and the model share one.

    Attributes:
        number: The line that an error is about. It is the last line read, unless a parser sets it.
        metadata: The metadata, once its comment has been passed.
    """

    def __init__(self, text: str) -> None:
        self.number = 0
        self.metadata: DrnMetadata = {}
        self._remaining = self._read(text)

    def __iter__(self) -> Iterator[str]:
        return self._remaining

    def _read(self, text: str) -> Iterator[str]:
        """Yield each line with its indentation, and without its comment."""
        for number, line in enumerate(text.split("\n"), 1):
            if "//" in line:
                if line.startswith(METADATA_PREFIX):
                    self.number = number
                    self.metadata = _parse_metadata(line.removeprefix(METADATA_PREFIX))
                    continue
                line = _QUOTED_TEXT_OR_COMMENT.sub(r"\1", line)  # This keeps quoted text as it is.
            content = line.rstrip()
            if content:
                self.number = number
                yield content


def _parse_metadata(text: str) -> DrnMetadata:
    try:
        metadata = json.loads(text)
    except (ValueError, RecursionError):
        metadata = None
    is_intact = isinstance(metadata, dict) and all(
        isinstance(metadata[key], kind) for key, kind in _JSON_TYPE_OF_METADATA.items() if key in metadata
    )
    if not is_intact:
        raise InputError(
            "this comment is damaged. Delete it to load the model without its labels and settings"
        )
    return cast(DrnMetadata, metadata)


# The header.

_SECTIONS = ("type", "value_type", "parameters", "placeholders", "reward_models", "nr_states", "nr_choices")
_SECTION_LINE = re.compile(r"@(?P<section>\w+)\s*:?\s*(?P<text>.*)")
_STATE_LINE = re.compile(r"state\s+(?P<state>\d{1,12})(?!\S)(?P<rest>.*)", re.ASCII)


class _DrnHeader:
    """The header of a file. The constructor parses the lines up to ``@model``, and then the user's options.

    Attributes:
        sections: The text of each section, with its lines joined.
        reward_models_line: The line that names the reward models, with its indentation.
        chosen_reward: The reward model or state label that the options choose, or None.
        values: The parser of this file's values.
    """

    def __init__(self, lines: _LineReader, options: str | None) -> None:
        self.sections: dict[str, str] = {}
        self.reward_models_line = ""
        self.chosen_reward: str | None = None
        self.values = _ValueParser(parameters=None)
        self._lines = lines
        self._options = options or ""
        self._line_of_section: dict[str, int] = {}
        self._placeholder_lines: dict[int, str] = {}

        self._read_sections()
        model_type = self.sections.get("type", "missing")
        if model_type.upper() not in ("MDP", "DTMC"):
            raise self.error("type", f"the @type is {excerpt(model_type)!r}, not MDP or DTMC")
        parameters = self._parse_options()
        if parameters or self.sections.get("value_type") == "parametric":
            self.values = _ValueParser(parameters)
        # A placeholder may use the parameters, so it is parsed only once those have their values.
        for number, line in self._placeholder_lines.items():
            self._lines.number = number
            self.values.define_placeholder(line)

    def error(self, section: str, message: str) -> InputError:
        """Return an error, and point the reader's line number at this section if the file has it."""
        self._lines.number = self._line_of_section.get(section, self._lines.number)
        return InputError(message)

    def _read_sections(self) -> None:
        section = None
        for indented_line in self._lines:
            line = indented_line.lstrip()
            if match := _SECTION_LINE.fullmatch(line):
                section = match["section"]
                if section == "model":
                    return
                self._begin_section(section, match["text"])
            elif section is None:
                raise InputError(f"expected @type, not {excerpt(line)!r}")
            elif _STATE_LINE.fullmatch(line):
                raise InputError(f"expected @model, not {excerpt(line)!r}")
            elif section == "placeholders":
                self._placeholder_lines[self._lines.number] = line
            else:
                self.sections[section] = f"{self.sections[section]} {line}".strip()
                if section == "reward_models":
                    self.reward_models_line = indented_line
        raise InputError("the file ends before @model")

    def _begin_section(self, section: str, text: str) -> None:
        if section not in _SECTIONS:
            raise InputError(f"@{excerpt(section)} is not among the sections @{', @'.join(_SECTIONS)}")
        if section in self.sections:
            raise InputError(f"@{section} appears twice")
        self.sections[section] = text
        self._line_of_section[section] = self._lines.number

    def _parse_options(self) -> dict[str, str]:
        """Return the value of each parameter, as text. The rest of the options becomes `chosen_reward`."""
        parameter_names = self.sections.get("parameters", "").split()
        parameters: dict[str, str] = {}
        other_options = []
        for option in self._options.split(","):
            name, equals_sign, value = (part.strip() for part in option.partition("="))
            if not equals_sign or name not in parameter_names:
                other_options.append(option)
            elif name in parameters or not _is_plain_number(value):
                raise self.error(
                    "parameters",
                    f"give the parameter {name} exactly one value, which must be a number, such as 0.4 or "
                    "2/5",
                )
            else:
                parameters[name] = value

        without_value = [name for name in parameter_names if name not in parameters]
        if without_value:
            example = ",".join(f"{name}=0.5" for name in without_value[:_NAMES_SHOWN])
            raise self.error("parameters", f"the model has parameters. Give values, as in FILE.drn:{example}")
        self.chosen_reward = ",".join(other_options) or None
        return parameters


# The model.

_ACTION_LINE = re.compile(r"action\s+(?P<name>[^\[]*?)\s*(?:\[(?P<rewards>.*)\])?")
_STATE_LABEL = re.compile(r'"[^"]*"|\S+')
_QUOTED_TEXT_OR_REWARDS = re.compile(r'"[^"]*"|\[(?P<rewards>(?:[^\[\]]|\[[^\[\]]*\])*)\]')
"""The first alternative skips quoted state labels, which may hold brackets. Rewards may be intervals."""
_COMMA_OUTSIDE_INTERVAL = re.compile(r",(?![^\[]*\])")
_MAX_SUCCESSOR_DIGITS = 20


class _ValueInterval(NamedTuple):
    """A probability or a reward. A number is an interval whose ends are equal."""

    low: float
    high: float


_NO_REWARD = _ValueInterval(0.0, 0.0)


class _ModelParser:
    """Parses the lines after ``@model``: the states in order, each with its choices and their transitions."""

    def __init__(self, lines: _LineReader, header: _DrnHeader, *, needs_rewards: bool) -> None:
        self._lines = lines
        self._needs_rewards = needs_rewards
        self._header = header
        self._parse_value = header.values.parse
        self._chosen_reward = header.chosen_reward
        self._reward_models = header.sections.get("reward_models", "").split()
        self._n_rewards = 0  # How many rewards each pair of brackets holds. It is 0 until the first pair.

        self._n_states = 0
        self._state_labels: dict[str, list[int]] = {}
        self._choices: list[_Choice] = []
        self._transitions: list[_Transition] = []
        self._state_reward = _NO_REWARD
        # The kind of line that must come next. After a transition, any kind may.
        self._required_next: str | None = "state"

    def parse(self) -> DrnContents:
        """Read the rest of the file, and check it against the header."""
        for line in map(str.lstrip, self._lines):
            if line[0].isdigit():
                self._add_transition(line)
            elif match := _STATE_LINE.fullmatch(line):
                self._add_state(int(match["state"]), match["rest"])
            elif match := _ACTION_LINE.fullmatch(line):
                self._add_choice(match["name"].strip('"'), match["rewards"])
            else:
                raise InputError(f"{excerpt(line)!r} is not a state, action or transition")
        if self._required_next is not None:
            raise InputError(f"the file ends before its next {self._required_next}")

        self._check_count("nr_states", self._n_states)
        self._check_count("nr_choices", len(self._choices))
        self._check_chosen_reward_exists()
        return DrnContents(
            n_states=self._n_states,
            state_labels=self._state_labels,
            choices=self._choices,
            transitions=self._transitions,
            chosen_reward=self._chosen_reward,
            metadata=self._lines.metadata,
        )

    def _add_state(self, state: int, rewards_and_labels: str) -> None:
        if self._required_next not in (None, "state"):
            raise InputError(
                f"the state above lacks its {self._required_next}. If the state is absorbing, give it an "
                "action that leads back to it"
            )
        if state != self._n_states:
            raise InputError(f"expected state {self._n_states}, not state {state}")
        rewards, labels = _split_rewards_from_labels(rewards_and_labels)
        self._state_reward = self._select_reward(rewards)
        if self._chosen_reward in labels and self._chosen_reward not in self._reward_models:
            self._state_reward = _ValueInterval(1.0, 1.0)  # The user chose one of this state's labels.
        for label in labels:
            self._state_labels.setdefault(label, []).append(state)
        self._n_states += 1
        self._required_next = "action"

    def _add_choice(self, name: str, rewards: str | None) -> None:
        if self._required_next not in (None, "action"):
            raise InputError(f"expected a {self._required_next} before this action")
        reward = self._select_reward(rewards)
        low = reward.low + self._state_reward.low
        high = reward.high + self._state_reward.high
        self._choices.append((self._n_states - 1, name, low, high))
        self._required_next = "transition"

    def _add_transition(self, line: str) -> None:
        if self._required_next not in (None, "transition"):
            raise InputError(f"expected the next {self._required_next} before this transition")
        successor, colon, value = line.partition(":")
        if not colon or len(successor) > _MAX_SUCCESSOR_DIGITS or not successor.rstrip().isdecimal():
            raise InputError(f"{excerpt(line)!r} is not a transition, such as 3 : 0.4")
        low, high = self._parse_value(value)
        self._transitions.append((len(self._choices) - 1, int(successor), self._lines.number, low, high))
        self._required_next = None

    def _select_reward(self, text: str | None) -> _ValueInterval:
        """Return the reward of the chosen reward model, from the text between a line's brackets."""
        if text is None:
            return _NO_REWARD
        rewards = [self._parse_value(part) for part in _COMMA_OUTSIDE_INTERVAL.split(text)]
        if not self._n_rewards:
            self._n_rewards = len(rewards)
            self._match_names_to_rewards()
        if len(rewards) != self._n_rewards:
            raise InputError(
                f"this line has {counted(len(rewards), 'reward')}, but the lines above have {self._n_rewards}"
            )
        if self._chosen_reward is None and len(rewards) == 1:
            return rewards[0]
        name = self._chosen_reward or ""
        return rewards[self._reward_models.index(name)] if name in self._reward_models else _NO_REWARD

    def _match_names_to_rewards(self) -> None:
        """Give each position in the brackets the name of its reward model, or "" if that has none.

        One reward model may have no name. It is the default, which is used if none is chosen. It shows as one
        more reward in the brackets than there are names. Storm writes a space after each name, even an empty
        one, so splitting the line at each single space then finds its position. In any other case, an extra
        space between names means nothing.
        """
        names = self._reward_models
        name_at_position = names
        if self._n_rewards == len(names) + 1:
            name_at_position = re.split(r"[ \t]", self._header.reward_models_line + " ")[: self._n_rewards]
        if len(name_at_position) != self._n_rewards or [name for name in name_at_position if name] != names:
            raise InputError(
                f"this line has {counted(self._n_rewards, 'reward')}, but @reward_models has "
                f"{counted(len(names), 'name')}"
            )
        lacks_choice = self._chosen_reward is None and len(names) > 1 and "" not in name_at_position
        if lacks_choice and self._needs_rewards:
            message = f"the reward models are {', '.join(names)}. Choose one, as in FILE.drn:{names[0]}"
            raise self._header.error("reward_models", message)
        self._reward_models = name_at_position

    def _check_count(self, section: str, found: int) -> None:
        stated = self._header.sections.get(section)
        if stated is not None and stated != str(found):
            raise self._header.error(
                section, f"@{section} is {excerpt(stated)!r}, but the file lists {found}"
            )

    def _check_chosen_reward_exists(self) -> None:
        chosen = self._chosen_reward
        if chosen is None or chosen in self._reward_models or chosen in self._state_labels:
            return
        known = [name for name in self._reward_models if name] + sorted(self._state_labels)[:_NAMES_SHOWN]
        message = (
            f"{chosen!r} is not a reward model or a state label of this file. Choose from: "
            f"{', '.join(known) or 'nothing'}"
        )
        raise self._header.error("reward_models", message)


def _split_rewards_from_labels(text: str) -> tuple[str | None, list[str]]:
    """Return the text between the brackets of a state's line, or None, and the line's state labels."""
    rewards = None
    for match in _QUOTED_TEXT_OR_REWARDS.finditer(text):
        if match["rewards"] is not None:
            rewards = match["rewards"]
            text = f"{text[: match.start()]} {text[match.end() :]}"
            break
    words = _STATE_LABEL.findall(text)
    if any("[" in word or "]" in word for word in words if not word.startswith('"')):
        raise InputError("a state's rewards must be written in one pair of brackets")
    labels = dict.fromkeys(word.strip('"') for word in words)
    return rewards, [label for label in labels if label]


# Values.

_DECIMAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_FRACTION = re.compile(r"[-+]?\d+/0*[1-9]\d*", re.ASCII)
_CLOSED_INTERVAL = re.compile(r"\[(?P<low>[^,]*),(?P<high>[^,]*)\]")
_PLACEHOLDER_LINE = re.compile(r"(?P<name>\$[^\s:]+)\s*:(?P<value>.*)")
_PARAMETER = re.compile(r"(?<![\w.])[A-Za-z_]\w*", re.ASCII)
_ARITHMETIC = re.compile(r"[-+*/^()\d.eE ]+", re.ASCII)
_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_MAX_BITS_OF_POWER = 1_000_000
"""A power whose exact value would be longer is refused, since computing it could take hours."""
_CACHED_VALUES = 4096


class _ValueParser:
    """Parses the values of one file.

    Args:
        parameters: The value of each parameter, as text. It is None if the file is not parametric. Only a
            parametric file may have arithmetic in its values.

    Attributes:
        parse: The function that returns the value of some text. It is cached, because most files repeat a
            few values many times.
    """

    def __init__(self, parameters: Mapping[str, str] | None) -> None:
        self._parameters = parameters
        self._placeholders: dict[str, _ValueInterval] = {}
        self.parse = lru_cache(_CACHED_VALUES)(self._parse_value)

    def define_placeholder(self, line: str) -> None:
        """Record a line of the section ``@placeholders``."""
        match = _PLACEHOLDER_LINE.fullmatch(line)
        if match is None:
            raise InputError(f"{excerpt(line)!r} is not a placeholder, such as $0 : 0.4")
        if match["name"] in self._placeholders:
            raise InputError(f"the placeholder {excerpt(match['name'])} is defined twice")
        self._placeholders[match["name"]] = self.parse(match["value"])

    def _parse_value(self, text: str) -> _ValueInterval:
        text = text.strip()
        if text.startswith("$"):
            if text not in self._placeholders:
                raise InputError(f"{excerpt(text)!r} is not defined under @placeholders")
            return self._placeholders[text]
        # A parenthesis begins an open interval if a comma follows, and otherwise a formula.
        if text.startswith("[") or (text.startswith("(") and "," in text):
            match = _CLOSED_INTERVAL.fullmatch(text)
            if match is None:
                raise InputError(
                    f"{excerpt(text)!r} is not an interval with closed ends, such as [0.38, 0.42]"
                )
            return _ValueInterval(self._parse_number(match["low"]), self._parse_number(match["high"]))
        number = self._parse_number(text)
        return _ValueInterval(number, number)

    def _parse_number(self, text: str) -> float:
        text = text.strip()
        with suppress(ValueError, ArithmeticError, SyntaxError, RecursionError, MemoryError):
            if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
                return float(text)
            if _FRACTION.fullmatch(text):
                return float(Fraction(text))
            if self._parameters is not None:
                return float(_evaluate_formula(text, self._parameters))
        raise InputError(f"{excerpt(text)!r} is not a finite number, such as 0.4 or 2/5")


def _is_plain_number(text: str) -> bool:
    """Return whether some text is a finite decimal or a fraction."""
    if _DECIMAL.fullmatch(text):
        return math.isfinite(float(text))
    return bool(_FRACTION.fullmatch(text))


def _evaluate_formula(text: str, parameters: Mapping[str, str]) -> Fraction:
    """Return the value of a rational function in exact arithmetic, so that terms that cancel give exactly 0.

    Python parses the formula, but never runs it.
    """

    def substitute(name: re.Match[str]) -> str:
        return f"({parameters.get(name[0], name[0])})"

    text = _PARAMETER.sub(substitute, text)
    if not _ARITHMETIC.fullmatch(text):
        raise ValueError(text)
    return _evaluate_node(ast.parse(text.replace("^", "**"), mode="eval").body)


def _evaluate_node(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(int() | float() as number):
            return Fraction(repr(number))  # Going through the text makes 0.1 exactly 1/10.
        case ast.UnaryOp(ast.UAdd(), operand):
            return _evaluate_node(operand)
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate_node(operand)
        case ast.BinOp(left, ast.Pow(), ast.Constant(int() as exponent)):
            base = _evaluate_node(left)
            if exponent * (base.numerator * base.denominator).bit_length() > _MAX_BITS_OF_POWER:
                raise OverflowError
            return base**exponent
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATIONS:
            return _OPERATIONS[type(operation)](_evaluate_node(left), _evaluate_node(right))
    raise ValueError(node)

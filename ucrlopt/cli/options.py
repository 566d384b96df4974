"""The arguments that several commands take, as annotations for typer, and the parsing of a count."""

from typing import Annotated

from typer import Argument, Option

from .._util.errors import InputError

Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="The name of a model (such as riverswim:6 or gym:Taxi-v4), a model file (such as a .csv, .npz "
        "or .drn file), or FILE.py:NAME for a model that is defined in a Python file.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Start = Annotated[
    str | None, Option(metavar="STATE", help="Start in this state instead of the model's own start.")
]
RewardRange = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="The least and the greatest possible reward.")
]
Delta = Annotated[float, Option(metavar="P", help="The probability with which the guarantees may fail.")]

_MAX_EXACT_INTEGER = 2**53
"""Below this, a float holds every whole number exactly."""


def parse_count(text: str, name: str) -> int | float:
    """Parse a count as people type it: 100000, 1e5 or 100_000.

    A number that is not whole is returned as a float, for the library to refuse in its own words.
    """
    try:
        number = float(text)
    except ValueError:
        raise InputError(f"{name} must be a number such as 100000 or 1e5, not {text!r}") from None
    return int(number) if number.is_integer() and abs(number) < _MAX_EXACT_INTEGER else number

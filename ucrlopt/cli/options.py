"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .._util.errors import InputError

Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A name such as riverswim:6 or gym:Taxi-v4, a table or .npz file, or FILE.py:NAME.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]
Start = Annotated[str | None, Option(metavar="STATE", help="Start here, not where the model does.")]
RewardRange = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="The least and greatest possible reward.")
]
Delta = Annotated[float, Option(metavar="P", help="The probability with which the guarantees may fail.")]
Plots = Annotated[
    list[Path] | None,
    Option(
        "--plot",
        metavar="PATH",
        help="Draw the regret in this .png, .svg or .pdf file. By default a new regret.png. May be repeated.",
    ),
]
NoPlot = Annotated[bool, Option("--no-plot", help="Draw nothing.")]
Gap = Annotated[bool, Option("--gap", help="Plot gap regret, which is far less noisy.")]
Scale = Annotated[str, Option(metavar="NAME", help="The plot's axes: linear, log or log-time.")]
LowerBound = Annotated[
    bool, Option("--lower-bound", help="Plot the Burnetas-Katehakis bound of ergodic models.")
]
Math = Annotated[bool, Option("--math", help="Set what names hold between dollar signs as mathematics.")]


def count(text: str, name: str) -> Any:
    """A number as people type it: 100000, 1e5, 100_000. The library checks that it is whole."""
    try:
        number = float(text)
    except ValueError:
        raise InputError(f"{name} must be a number such as 100000 or 1e5, not {text!r}") from None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number

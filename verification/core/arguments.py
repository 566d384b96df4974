"""`Arguments`: a point as the user sees it, with its forms as text and as LaTeX."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from .latex import latex_symbol, latex_value

_MOST_ENTRIES_ON_A_LINE = 4


class Arguments(tuple[Any, ...]):
    """The arguments of a claim at one point, such as a counterexample.

    It is a tuple in the order of the claim's parameters. It can also be read by name, as an attribute or a
    key, and unpacked with ``**``.

    Examples:
        >>> import verification as vf
        >>> def claim(n, x):
        ...     return n * x, 7.5
        >>> witness = vf.check_claim(claim, over={"n": range(9), "x": (0, 1)}).witness
        >>> witness.n, witness["x"], tuple(witness)
        (8, 1.0, (8, 1.0))
        >>> claim(**witness)
        (8.0, 7.5)
    """

    # The values by name are the instance's own attributes, so any name that a claim uses can be read.

    @classmethod
    def _from_mapping(cls, values: Mapping[str, object]) -> Self:
        arguments = cls(values.values())
        vars(arguments).update(values)
        return arguments

    def keys(self) -> Iterable[str]:
        """Return the variables' names."""
        return vars(self).keys()

    def __getitem__(self, key: Any) -> Any:
        return vars(self)[key] if isinstance(key, str) else super().__getitem__(key)

    def __repr__(self) -> str:
        return "\n".join(f"{name} = {value!r}" for name, value in self._asdict().items())

    def _asdict(self) -> dict[str, object]:
        return {name: _as_lists(value) for name, value in vars(self).items()}

    def _brief(self) -> str:
        """Return a text for reading rather than for copying, with fewer digits and long arrays cut short."""
        lines = []
        with np.printoptions(precision=10, threshold=12, linewidth=100):
            for name, value in vars(self).items():
                text = str(value) if isinstance(value, np.ndarray) else repr(_as_lists(value))
                lines.append(f"{name} = {text}")
        return "\n".join(lines)

    def _latex(self, digits: int | None = None) -> str:
        """Return the equations that give the values, each in maths mode. By default no digit is lost."""
        equations = [line for name, value in vars(self).items() for line in _equations(name, value, digits)]
        return ",\\quad\n".join(f"${equation}$" for equation in equations)


def _equations(name: str, value: object, digits: int | None) -> Iterator[str]:
    """Yield the LaTeX for one variable. An MDP has an equation for each action, and one for its rewards."""
    symbol = latex_symbol(name)
    if isinstance(value, uo.MDP):
        for action, rows in enumerate(_dense_transitions(value).swapaxes(0, 1)):
            yield rf"p_{{{symbol}}}(\cdot \mid \cdot, {action}) = {latex_value(rows, digits)}"
        yield f"r_{{{symbol}}} = {latex_value(value.rewards, digits)}"
    elif isinstance(value, np.ndarray) and value.ndim == 1 and value.size > _MOST_ENTRIES_ON_A_LINE:
        # Plain brackets and \allowbreak let a long vector run over lines.
        yield f"{symbol} = (" + r",\allowbreak\ ".join(latex_value(x, digits) for x in value) + ")"
    elif isinstance(value, numbers.Real) or (isinstance(value, np.ndarray) and value.ndim in (1, 2)):
        yield f"{symbol} = {latex_value(value, digits)}"
    else:
        yield rf"{symbol} = \mbox{{{uo.latex_text(value)}}}"


def _as_lists(value: object) -> object:
    """Return an array as nested lists, and an MDP as the keyword arguments that build it."""
    if isinstance(value, uo.MDP):
        return {"transitions": _dense_transitions(value).tolist(), "rewards": value.rewards.tolist()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _dense_transitions(mdp: "uo.MDP") -> Floats:
    return mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)

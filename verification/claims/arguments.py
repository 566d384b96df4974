"""A point, as the user sees it."""

import numbers
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import ucrlopt as uo

from ..core.latex import exact

_GREEK = "alpha beta gamma delta epsilon eta theta kappa lambda mu nu pi rho sigma tau phi psi omega"
_SYMBOLS = {name: f"\\{name}" for name in _GREEK.split()} | {"lam": r"\lambda", "eps": r"\varepsilon"}
_ENTRIES_A_LINE = 4


class Arguments(tuple[Any, ...]):
    """A claim's arguments. They unpack in its order, with ``*`` or ``**``, and can be read by name."""

    def keys(self) -> Iterable[str]:
        """The variables' names."""
        return vars(self).keys()

    def __getitem__(self, key: Any) -> Any:
        return vars(self)[key] if isinstance(key, str) else super().__getitem__(key)

    def _asdict(self) -> dict[str, Any]:
        return {name: _spelled_out(value) for name, value in vars(self).items()}

    def _brief(self) -> str:
        """For reading rather than for copying: fewer digits, and long arrays cut short."""
        with np.printoptions(precision=10, threshold=12, linewidth=100):
            shown = {
                k: v if isinstance(v, np.ndarray) else repr(_spelled_out(v)) for k, v in vars(self).items()
            }
            return "\n".join(f"{name} = {value}" for name, value in shown.items())

    def _latex(self, digits: int | None = None) -> str:
        """The equations that give the values, each in its own maths mode. By default no digit is lost."""
        return ",\\quad\n".join(f"${equation}$" for equation in self._equations(digits))

    def _equations(self, digits: int | None) -> Iterator[str]:
        for name, value in vars(self).items():
            letter = symbol(name)
            if isinstance(value, uo.MDP):
                model = _spelled_out(value)
                for action, rows in enumerate(np.swapaxes(model["transitions"], 0, 1)):
                    yield rf"p_{{{letter}}}(\cdot \mid \cdot, {action}) = {exact(rows, digits)}"
                yield f"r_{{{letter}}} = {exact(model['rewards'], digits)}"
            elif isinstance(value, np.ndarray) and value.ndim == 1 and value.size > _ENTRIES_A_LINE:
                # Plain brackets and \allowbreak let a long vector run over lines.
                yield f"{letter} = (" + r",\allowbreak\ ".join(exact(x, digits) for x in value) + ")"
            elif isinstance(value, numbers.Real) or (isinstance(value, np.ndarray) and 0 < value.ndim < 3):
                yield f"{letter} = {exact(value, digits)}"
            else:
                yield rf"{letter} = \mbox{{{uo.latex_text(value)}}}"

    def __repr__(self) -> str:
        return "\n".join(f"{name} = {value!r}" for name, value in self._asdict().items())


def symbol(name: str) -> str:
    """A parameter's name in maths mode: ``P_hat``, ``K2`` and ``gamma`` are set as they are read."""
    if name in _SYMBOLS or re.fullmatch("[A-Za-z]", name):
        return _SYMBOLS.get(name, name)
    if match := re.fullmatch("([A-Za-z]+)_hat", name):
        return rf"\hat{{{symbol(match[1])}}}"
    if match := re.fullmatch("([A-Za-z]+)_?([0-9]+)", name):
        return f"{symbol(match[1])}_{{{match[2]}}}"
    return rf"\mathit{{{name}}}" if re.fullmatch("[A-Za-z]+", name) else rf"\mbox{{{uo.latex_text(name)}}}"


def _spelled_out(value: Any) -> Any:
    if isinstance(value, uo.MDP):
        shape = value.n_states, value.n_actions, value.n_states
        rows = value.transitions.toarray().reshape(shape)
        return {"transitions": rows.tolist(), "rewards": value.rewards.tolist()}
    return value.tolist() if isinstance(value, np.ndarray) else value

"""The inequalities behind the regret analyses of optimistic agents, and two false forms of them.

A claim is vacuous where one of its divergences is infinite. Where a constant is tight it is the parameter
``c``, and the claim has a twin in which that is about 2% too bold.
"""

from collections.abc import Mapping
from types import MappingProxyType

from ..claims.claim import Claim
from . import divergences, models, moments, scalars, sums, transport

_GROUPS = transport, divergences, moments, scalars, sums, models

CLAIMS: Mapping[str, Claim] = MappingProxyType(
    {entry.name: entry for group in _GROUPS for entry in vars(group).values() if isinstance(entry, Claim)}
)
"""The catalogue, by name. `check_claim` takes an entry or its name, and its twin as ``"NAME-twin"``."""

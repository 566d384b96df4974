"""The plausible model, and extended value iteration over it."""

__all__: list[str] = []

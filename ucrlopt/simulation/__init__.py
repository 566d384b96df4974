"""Plays an agent in a true model, which the agent never sees."""

__all__: list[str] = []

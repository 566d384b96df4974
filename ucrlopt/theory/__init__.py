"""Regret bounds and lower-bound constants of a model."""

__all__: list[str] = []

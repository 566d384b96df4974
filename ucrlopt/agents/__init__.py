"""Counts in, a policy and the end of its episode out."""

__all__: list[str] = []

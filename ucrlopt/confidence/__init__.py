"""Statistics: counts in, confidence sets and reward bounds out."""

__all__: list[str] = []

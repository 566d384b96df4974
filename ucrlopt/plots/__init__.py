"""Arrays and sets in, figures out."""

__all__: list[str] = []

"""The true model: storage, exact solution, structure, built-in models and files."""

__all__: list[str] = []

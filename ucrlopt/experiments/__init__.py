"""Many runs: scheduling, stored results and reports."""

__all__: list[str] = []

"""Fixtures for studies whose agents are edited between calls."""

import sys

import pytest

import ucrlopt as uo


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """Python's own cache misses an edit of the same length within one second."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def set_late(tmp_path, monkeypatch):
    """Sets one number in a file, a module and the environment."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def set_late(value):
        (tmp_path / "late.txt").write_text(value)
        (tmp_path / "late_module.py").write_text(f"late = {value}")
        monkeypatch.setenv("LATE", value)

    return set_late


@pytest.fixture
def study(tmp_path):
    def study(runs, models="riverswim:4", horizon=300, name="Agent", **options):
        agents = {"a": f"{tmp_path}/mine.py:{name}"}
        return uo.compare(models, agents, horizon=horizon, runs=runs, jobs=1, out=tmp_path / "out", **options)

    return study

from pathlib import Path

import pytest

import ucrlopt as uo
from tests.cli.support import as_json, ucrlopt


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_save_writes_a_model_back_and_replaces_only_when_forced():
    ucrlopt("save riverswim:6 m.csv")
    assert "--force" in ucrlopt("save riverswim:4 m.csv", 2).stderr
    assert as_json("solve m.csv")["gain"] == pytest.approx(0.875003337873)
    assert "--table-only" in ucrlopt("save three-state m.csv --force", 2).stderr
    ucrlopt("save three-state m.npz")
    assert uo.load("m.npz").reward_distribution == "bernoulli"


def test_what_a_users_file_prints_goes_to_standard_error():
    Path("loud.py").write_text("print('building')\nmodel = 'riverswim:3'\n")
    result = ucrlopt("save loud.py:model m.npz")
    assert result.stdout.startswith("Saved")
    assert "building" in result.stderr

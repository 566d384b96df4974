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

from pathlib import Path

import pytest

from tests.cli.support import as_json, ucrlopt
from tests.experiments.support import write_user_code


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_interval_shows_policies_in_the_logs_own_labels(tmp_path):
    write_user_code(tmp_path)
    rows = ["ill,treat,0,well", "well,rest,1,well", "well,party,0.5,ill", "ill,wait,0,ill"] * 3000
    Path("log.csv").write_text("\n".join(["state,action,reward,next_state", *rows]))
    command = "interval log.csv --reward-range 0 1"
    found = as_json(f"{command} --states seen --logged-pairs-only --rule mine.py:rule")
    assert found["pessimistic_policy"] == {"ill": "treat", "well": "rest"}
    assert 0.8 < found["low"] < found["high"] == 1 and found["certified"]
    assert (
        "never tried, which may pay anything and lead anywhere: 4"
        in ucrlopt(f"{command} --states seen --actions seen").stdout
    )
    assert as_json(f"{command} --states ill,well,gone --actions seen")["low"] == 0

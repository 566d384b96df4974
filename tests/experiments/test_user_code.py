import subprocess
import sys

import pytest

import ucrlopt as uo
from tests.experiments.support import gap_regrets, gap_regrets_of_radius, rule_text, write_user_code

TWO_RUNS = {"horizon": 2000, "runs": 2}


def test_faults_in_a_users_file_are_located(tmp_path):
    with pytest.raises(uo.InputError, match="Did you mean 'rule'"):
        uo.compare("riverswim:4", f"{write_user_code(tmp_path)}:rul")
    for source, message in [
        ("x = 1\ny = z", r"NameError.*bad.py, line 2"),
        ("\ndef f(:", "SyntaxError.*line 2"),
    ]:
        (tmp_path / "bad.py").write_text(source)
        with pytest.raises(uo.InputError, match=message):
            uo.compare("riverswim:4", f"{tmp_path}/bad.py:x")


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "text",
    [
        "import params\n" + rule_text("params.C"),
        "from params import C\n" + rule_text("C"),
        rule_text("C", "from params import C"),
    ],
    ids=["module", "name", "inside"],
)
def test_each_file_gets_its_own_neighbours(tmp_path, text, jobs):
    for radius in 1, 9:
        (tmp_path / f"v{radius}").mkdir()
        (tmp_path / f"v{radius}/params.py").write_text(f"C = {radius}")
        (tmp_path / f"v{radius}/mine.py").write_text(text)
    agents = {f"v{radius}": f"{tmp_path}/v{radius}/mine.py:rule" for radius in (1, 9)}
    study = uo.compare("riverswim:4", agents, **TWO_RUNS, jobs=jobs)
    assert (gap_regrets(study, "v1"), gap_regrets(study, "v9")) == (
        gap_regrets_of_radius(1),
        gap_regrets_of_radius(9),
    )
    (tmp_path / "v1/params.py").write_text("C = 4")
    assert gap_regrets(uo.compare("riverswim:4", agents, **TWO_RUNS, jobs=1), "v1") == gap_regrets_of_radius(
        4
    )


@pytest.mark.slow
def test_a_file_that_numba_caches_can_be_imported_afterwards_and_resumed_elsewhere(tmp_path):
    cached = "import numba\n@numba.njit(cache=True)\ndef scale(): return np.ones(2).sum()\n"
    (tmp_path / "mine.py").write_text(rule_text("scale()") + cached)
    study = f"import ucrlopt as uo; uo.compare('riverswim:4', {[f'{tmp_path}/mine.py:rule', 'tucrl']}, "
    study += "runs=1, out='out')"
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for code, folder in (
        (study, elsewhere),
        ("import mine; assert mine.scale() == 2", tmp_path),
        (study, elsewhere),
    ):
        done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0 and "failed" not in done.stderr, done.stderr

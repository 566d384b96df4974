from pathlib import Path

import pytest

from tests.cli.support import ucrlopt


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve riverswm", "Did you mean 'riverswim'"),
        ("solve riverswim:1e12", "number of states"),
        ("solve absent.csv", "absent.csv: No such file"),
        ("run riverswim --agent ucrl33", "Did you mean 'ucrl3'"),
        ("run riverswim --horizon lots", "horizon must be a number"),
        ("run riverswim --horizon 0.5", "horizon must be a whole number"),
        ("run riverswim --runs nan", "runs must be"),
        ("run riverswim --seed -1", "seed must be"),
        ("run riverswim --delta 5", "delta must"),
        ("run riverswim --horizon 1e12 --plot a.jpg", ".png, .svg or .pdf"),
        ("run riverswim --horizon 1e12 --plot absent/a.png", "no folder absent"),
        ("run riverswim --horizon 1e12 --scale lg --plot a.png", "Did you mean 'log'"),
        ("run riverswim --horizon 1e12 --lower-bound --plot a.png", "ergodic"),
        ("report .", "no study"),
        ("interval absent.csv", "absent.csv: No such file"),
        ("list agent", "Did you mean 'agents'"),
    ],
)
def test_bad_input_gives_status_2_and_its_cause(command, message):
    result = ucrlopt(f"{command} --json", 2)
    assert message in result.stderr and result.stdout == ""
    assert not list(Path().iterdir())


def test_the_list_of_commands_cuts_no_description_short():
    assert "..." not in ucrlopt("--help").stdout.partition("Commands:")[2]


def test_labels_stay_text_on_the_terminal():
    Path("m.csv").write_text("state,action,next_state,probability,reward\n[/b]:smile:,a,[/b]:smile:,1,1\n")
    shown = ucrlopt("solve m.csv --policy").stdout + ucrlopt("solve '\x1b[2J.csv'", 2).stderr
    assert "[/b]:smile:" in shown and "\x1b" not in shown

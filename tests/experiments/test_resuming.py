"""Resuming must not mix the runs of agents that differ where a digest of their code cannot see."""

import hashlib
import importlib
import json
import shutil
import sys
from importlib import metadata
from pathlib import Path

import pytest

import ucrlopt as uo
from tests.experiments.support import files
from ucrlopt.experiments import compare, enrolment, files_read, jobs, user_code

DATA = Path(__file__).parents[1] / "data"

RULE = """
import os, pathlib, ucrlopt as uo
def rule(counts, delta):
    n = counts.sum()
    {read}
    return uo.L1Ball(counts / n, 4 / n**0.5 if n < 2e5 else late)
"""
READS = {
    "file": "late = float(pathlib.Path(__file__).with_name('late.txt').read_text())",
    "import": "from late_module import late",
    "environment": "late = float(os.environ['LATE'])",
}
AGENT = """
import os, pathlib, numpy as np
class Agent:
    def reset(self, n_states, seed):
        self.rng = np.random.default_rng({seed})
        self.late = float(pathlib.Path(__file__).with_name('late.txt').read_text())
        self.share = {share}
    def act(self, state):
        return int(self.rng.random() < self.share)
    def observe(self, *step):
        pass
"""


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


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_rule_that_differs_only_after_2e5_visits_is_refused(tmp_path, set_late, study, read):
    (tmp_path / "mine.py").write_text(RULE.format(read=read))
    set_late("0.01")
    study(1, horizon=2e6, name="rule")
    set_late("0.010")
    assert study(2, horizon=2e6, name="rule").summary()["runs"] == [2]
    before = files(tmp_path / "out")
    set_late("1e-9")
    with pytest.raises(uo.InputError, match="plays run 0 differently"):
        study(3, horizon=2e6, name="rule")
    assert files(tmp_path / "out") == before


def test_a_change_in_a_file_that_only_a_later_run_shows_is_refused(tmp_path, set_late, study):
    last = uo.compare("riverswim:4", "ucrl2", horizon=1, runs=3).columns()["seed"][-1]
    (tmp_path / "mine.py").write_text(
        AGENT.format(seed="seed", share=f"self.late if seed == {last} else 0.5")
    )
    set_late("0.1")
    study(3)
    set_late("0.9")
    with pytest.raises(uo.InputError, match="plays run 2 differently"):
        study(4)


@pytest.mark.parametrize("resumed", [["riverswim:4", "riverswim:5"], ["riverswim:6"]], ids=["both", "new"])
def test_a_change_that_shows_on_another_model_is_refused(tmp_path, set_late, study, resumed):
    share = "float(os.environ['LATE']) if n_states > 4 else 0.5"
    (tmp_path / "mine.py").write_text(AGENT.format(seed="seed", share=share).replace("self.late =", "#"))
    set_late("0.1")
    study(1, resumed if len(resumed) > 1 else "riverswim:5")
    set_late("0.9")
    with pytest.raises(uo.InputError, match="differently on riverswim:5"):
        study(2, resumed)


def test_an_agent_that_ignores_its_seed_is_refused_once_its_file_has_changed(tmp_path, set_late, study):
    (tmp_path / "mine.py").write_text(AGENT.format(seed="", share="self.late"))
    set_late("0.5")
    study(1)
    set_late("0.6")
    with pytest.raises(uo.InputError, match=r"late\.txt, which has changed"):
        study(2)


@pytest.mark.filterwarnings("ignore:run .* failed")
def test_a_run_fails_if_its_file_has_changed_since_an_earlier_run(tmp_path, set_late, study):
    (tmp_path / "mine.py").write_text(AGENT.format(seed="seed", share="self.late"))
    set_late("0.1")
    (failure,) = study(2, progress=lambda done, total: done == 1 and set_late("0.9")).failures
    assert failure.run == 1 and "late.txt, which changed while" in failure.error


EDITED_AS_IT_PLAYS = """
import pathlib, threading
class Agent:
    def reset(self):
        path = pathlib.Path(__file__).with_name('late.txt')
        path.read_text()
        editor = threading.Thread(target=path.write_text, args=['0.9'])
        editor.start()
        editor.join()
        {again}
    def act(self, state):
        return 1
    def observe(self, *step):
        pass
"""


@pytest.mark.filterwarnings("ignore:run .* failed")
def test_a_run_fails_if_it_reads_a_file_before_and_after_an_edit(tmp_path, set_late, study):
    (tmp_path / "mine.py").write_text(EDITED_AS_IT_PLAYS.format(again="path.read_text()"))
    set_late("0.1")
    (failure,) = study(1).failures
    assert "late.txt, which changed while" in failure.error


def test_a_run_is_kept_if_its_file_is_edited_after_it_was_read(tmp_path, set_late, study):
    (tmp_path / "mine.py").write_text(EDITED_AS_IT_PLAYS.format(again=""))
    set_late("0.1")
    assert study(1).summary()["runs"] == [1]


CACHING = """
import os, pathlib
class Agent:
    def reset(self, seed):
        cache, draft = (pathlib.Path(__file__).with_name(name) for name in ('cache.txt', 'draft.txt'))
        known = cache.read_text() if cache.exists() else ''
        {update}
    def act(self, state):
        return 1
    def observe(self, *step):
        pass
"""
UPDATES = {
    "replaced whole": "draft.write_text(known + 'x'); os.replace(draft, cache)",
    "written by some runs": "if seed % 2: cache.write_text(known + 'x')",
}


@pytest.mark.parametrize("update", UPDATES.values(), ids=UPDATES)
def test_an_agent_may_keep_a_cache_on_disk(tmp_path, study, update):
    (tmp_path / "mine.py").write_text(CACHING.format(update=update))
    assert study(5).summary()["runs"] == [5]
    assert study(8).summary()["runs"] == [8]


def stored_files(folder):
    return [json.loads(path.read_text())["files"] for path in sorted(folder.glob("runs/*/*/*.json"))]


def test_a_study_records_no_hidden_file_and_no_absolute_path(tmp_path, set_late, study):
    (tmp_path / ".settings").mkdir()
    (tmp_path / ".settings" / "share").write_text("0.5")
    share = "float((pathlib.Path(__file__).parent / '.settings' / 'share').read_text())"
    (tmp_path / "mine.py").write_text(AGENT.format(seed="seed", share=share))
    set_late("0.1")
    study(1)
    assert stored_files(tmp_path / "out") == [{"../late.txt": hashlib.sha256(b"0.1").hexdigest()}]


@pytest.mark.parametrize("out", ["copy/out", "first/out"])
def test_a_copy_of_a_project_resumes_until_its_own_file_is_edited(tmp_path, out):
    last = uo.compare("riverswim:4", "ucrl2", horizon=1, runs=3).columns()["seed"][-1]
    first, copy = tmp_path / "first", tmp_path / "copy"
    first.mkdir()
    (first / "mine.py").write_text(AGENT.format(seed="seed", share=f"self.late if seed == {last} else 0.5"))
    (first / "late.txt").write_text("0.1")

    def study(project, folder):
        return uo.compare("riverswim:4", {"a": f"{project}/mine.py:Agent"}, horizon=300, runs=3, out=folder)

    study(first, first / "out")
    shutil.copytree(first, copy)
    assert study(copy, tmp_path / out).summary()["runs"] == [3]
    (copy / "late.txt").write_text("0.9")
    with pytest.raises(uo.InputError, match="plays run 2 differently"):
        study(copy, tmp_path / out)


def test_a_file_is_hashed_again_only_when_it_has_changed(tmp_path, set_late, study, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(1) or file_digest(*given))
    monkeypatch.setattr(files_read, "_TIMESTAMP_SECONDS", -1)
    (tmp_path / "mine.py").write_text(AGENT.format(seed="seed", share="0.5"))
    set_late("0.1")
    study(3)
    assert len(hashed) == 1
    set_late("0.25")
    study(4)
    assert stored_files(tmp_path / "out")[-1] == {"../late.txt": hashlib.sha256(b"0.25").hexdigest()}


def test_only_a_stored_study_of_a_users_agent_adds_the_audit_hook(tmp_path, set_late, study, monkeypatch):
    added = []
    monkeypatch.setattr(files_read, "_add_audit_hook", lambda: added.append(1))
    (tmp_path / "mine.py").write_text(AGENT.format(seed="seed", share="0.5"))
    set_late("0.1")
    uo.compare("riverswim:4", f"{tmp_path}/mine.py:Agent", horizon=10, runs=1)
    uo.compare("riverswim:4", "ucrl2", horizon=10, runs=1, out=tmp_path / "built-in")
    assert not added
    study(1)
    assert added


def test_an_installed_agent_that_was_upgraded_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(site := tmp_path / "site")
    monkeypatch.setattr(user_code, "INSTALLED", (*user_code.INSTALLED, str(site)))
    site.mkdir()

    def study(share, runs):
        code = AGENT.format(seed="seed", share=share).replace("self.late =", "#")
        (site / "their_package.py").write_text(code)
        importlib.invalidate_caches()
        monkeypatch.delitem(sys.modules, "their_package", raising=False)
        agent = importlib.import_module("their_package").Agent()
        return uo.compare("riverswim:4", agent, horizon=300, runs=runs, out=tmp_path / "out")

    study(0.1, 1)
    assert study(0.1, 2).summary()["runs"] == [2]
    with pytest.raises(uo.InputError, match="plays run 0 differently"):
        study(0.9, 3)


def test_built_in_agents_are_replayed_only_if_ucrlopt_was_edited(tmp_path, monkeypatch):
    agents = ["ucrl2", "psrl", "scal:span=2"]
    played, run = [], jobs.run

    def study():
        played.clear()
        uo.compare("riverswim:4", agents, horizon=300, runs=2, jobs=1, out=tmp_path)
        return len(played)

    monkeypatch.setattr(jobs, "run", lambda *given, **options: played.append(1) or run(*given, **options))
    assert (study(), study()) == (6, 0)
    for module in (compare, enrolment, jobs):
        monkeypatch.setattr(module, "source_digest", lambda: "edited")
    assert study() == 3
    monkeypatch.setattr(jobs, "run", lambda mdp, agent, **options: run(mdp, "ucrl3", **options))
    with pytest.raises(uo.InputError, match="agent 'psrl' had other code"):
        study()


@pytest.mark.filterwarnings("ignore:run .* failed")
def test_a_worker_with_another_ucrlopt_plays_no_run(monkeypatch):
    monkeypatch.setattr(jobs, "source_digest", lambda: "edited")
    study = uo.compare("riverswim:4", "ucrl2", horizon=10, runs=1)
    assert "another version of ucrlopt" in study.failures[0].error


@pytest.mark.parametrize(("version", "release"), [(1, "0.1.0"), (2, "0.2.0")])
def test_a_study_of_an_earlier_release_names_it_and_is_not_resumed(tmp_path, version, release):
    folder = shutil.copytree(DATA / f"study-v{version}", tmp_path / "copy")
    study = uo.load_study(folder)
    assert study.summary()["release"] == [release] * 2
    legend = study.plot().legends[0].get_title().get_text()
    for text in (repr(study), study.to_latex(), study.to_latex(layout="grid"), legend):
        assert f"ucrlopt {release}" in text
    heading = json.loads((folder / "study.json").read_text())
    for named in (release, metadata.version("ucrlopt")):
        (folder / "study.json").write_text(json.dumps(heading | {"ucrlopt": named}))
        before = files(folder)
        with pytest.raises(uo.InputError, match=r"whose (ucrlopt|format) is"):
            uo.compare(study.models, "tsde", horizon=20, seed=7, runs=3, out=folder)
        assert files(folder) == before

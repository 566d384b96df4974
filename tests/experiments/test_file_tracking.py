import hashlib
import json

import pytest

import ucrlopt as uo
from tests.experiments.support import AGENT_CODE
from ucrlopt.experiments import file_tracking


@pytest.mark.filterwarnings("ignore:run .* failed")
def test_a_run_fails_if_its_file_has_changed_since_an_earlier_run(tmp_path, set_late, study):
    (tmp_path / "mine.py").write_text(AGENT_CODE.format(seed="seed", share="self.late"))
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
    (tmp_path / "mine.py").write_text(AGENT_CODE.format(seed="seed", share=share))
    set_late("0.1")
    study(1)
    assert stored_files(tmp_path / "out") == [{"../late.txt": hashlib.sha256(b"0.1").hexdigest()}]


def test_a_file_is_hashed_again_only_when_it_has_changed(tmp_path, set_late, study, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(1) or file_digest(*given))
    monkeypatch.setattr(file_tracking, "_TIMESTAMP_RESOLUTION_SECONDS", -1)
    (tmp_path / "mine.py").write_text(AGENT_CODE.format(seed="seed", share="0.5"))
    set_late("0.1")
    study(3)
    assert len(hashed) == 1
    set_late("0.25")
    study(4)
    assert stored_files(tmp_path / "out")[-1] == {"../late.txt": hashlib.sha256(b"0.25").hexdigest()}


def test_only_a_stored_study_of_a_users_agent_adds_the_audit_hook(tmp_path, set_late, study, monkeypatch):
    added = []
    monkeypatch.setattr(file_tracking, "_install_audit_hook", lambda: added.append(1))
    (tmp_path / "mine.py").write_text(AGENT_CODE.format(seed="seed", share="0.5"))
    set_late("0.1")
    uo.compare("riverswim:4", f"{tmp_path}/mine.py:Agent", horizon=10, runs=1)
    uo.compare("riverswim:4", "ucrl2", horizon=10, runs=1, out=tmp_path / "built-in")
    assert not added
    study(1)
    assert added

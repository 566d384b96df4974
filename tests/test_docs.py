"""The manual's examples run, its links lead somewhere, and its reference is up to date."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import ucrlopt as uo
import verification as vf
from verification import strategies

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """The page with all but its Python blocks blanked, so that a traceback gives the page's own line."""
    parts = re.split(r"(?ms)(?<=^```python\n)(.*?)(?=^```$)", page.read_text(encoding="utf-8"))
    return "".join(part if place % 2 else "\n" * part.count("\n") for place, part in enumerate(parts))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def broken_links(page):
    for link in re.findall(r"\]\((?!https:)([^) ]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        headings = re.findall(r"(?m)^#+ (.*)", prose(target)) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            yield link


def run_examples(page, folder):
    (script := folder / "page.py").write_text(examples(page), encoding="utf-8")
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page).strip()], ids=lambda p: p.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page, tmp_path)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = [*PAGES, ROOT / "CHANGELOG.md"]
    assert {page.name: links for page in pages if (links := list(broken_links(page)))} == {}
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def test_a_broken_page_is_caught(tmp_path):
    page = tmp_path / "broken.md"
    page.write_text("# One `two`\n[a](#one-two) [b](#three) [c](gone.md)\n```python\n1 / 0\n```\n")
    assert list(broken_links(page)) == ["#three", "gone.md"]
    with pytest.raises(ZeroDivisionError):
        run_examples(page, tmp_path)


def test_the_reference_matches_the_docstrings():
    maker = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "run python docs/make_api.py"


def test_every_public_function_and_class_has_an_example():
    public = [getattr(module, name) for module in (uo, uo.oracle, vf, strategies) for name in module.__all__]
    callables = [item for item in public if inspect.isfunction(item) or inspect.isclass(item)]
    documented = [item for item in callables if not (inspect.isclass(item) and issubclass(item, Exception))]
    assert len(documented) > 100
    assert [item.__name__ for item in documented if ">>> " not in item.__doc__] == []

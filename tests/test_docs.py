"""The manual's examples run and print what it shows, its links lead somewhere, and its reference is whole."""

import inspect
import re
import subprocess
import tomllib

import nbformat
import pytest

import ucrlopt as uo
import verification as vf
from docs.refresh import (
    DOCS,
    FENCED_BLOCK,
    NOTEBOOKS,
    PAGES,
    find_blocks,
    find_images,
    run_notebook,
    run_page,
)
from verification import strategies

ROOT = DOCS.parent
MODULES = uo, uo.oracle, vf, strategies


def read(path):
    return path.read_text(encoding="utf-8")


def prose(page):
    return FENCED_BLOCK.sub("", read(page))


def words(markdown):
    """The words of a page without its numbers, whose digits may depend on the processor."""
    without_exponents = re.sub(r"(?<=[\d.])e[-+]?\d+", "", markdown)
    return re.findall(r"[^\W\d]+", without_exponents)


def has_examples(page):
    return any(block.language == "python" or block.output for block in find_blocks(read(page)))


def broken_links(page):
    for link in re.findall(r"\]\((?!https:)([^) ]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        headings = re.findall(r"(?m)^#+ (.*)", prose(target)) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            yield link


def count_pictures(notebook):
    """How many each cell shows."""
    cells = [cell.get("outputs", []) for cell in notebook.cells]
    return [sum("image/png" in output.get("data", {}) for output in outputs) for outputs in cells]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda p: str(p.relative_to(ROOT)))
def test_the_examples_of_a_page_print_what_it_shows(page, tmp_path):
    assert words(run_page(page, tmp_path)) == words(read(page)), "run python docs/refresh.py"
    if page.parent.name in ("tutorials", "how-to"):
        assert [image.name for image in find_images(page) if not (tmp_path / image.name).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_its_pictures_are_saved(path):
    saved = count_pictures(nbformat.read(path, as_version=4))
    assert any(saved) and count_pictures(run_notebook(path)) == saved


def test_no_example_is_missed_and_no_output_is_empty():
    for page in PAGES:
        assert "```" not in prose(page), page
        assert "```text\n```" not in read(page), page


def test_links_lead_somewhere():
    pages = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
    assert {page: links for page in pages if (links := list(broken_links(page)))} == {}


def test_blocks_share_variables_and_files_and_get_their_own_outputs(tmp_path):
    template = (
        "```text file=a.txt\nfrom a file\n```\n\n```python\nx = 2\nprint('unshown')\n```\n\nProse.\n\n"
        "```text\nno output\n```\n\n```python\nprint(x + 1)\n```\n\n```text\n{}```\n\n"
        "```sh\nfalse\n```\n\n```sh\ncat a.txt\n```\n\n```text\n{}```\n"
    )
    (page := tmp_path / "page.md").write_text(template.format("old\nlines\n", ""))
    assert run_page(page, tmp_path) == template.format("3\n", "from a file\n")


def test_a_broken_page_is_caught(tmp_path):
    page = tmp_path / "broken.md"
    page.write_text("# One `two`\n[a](#one-two) [b](#three) [c](gone.md)\n```python\n1 / 0\n```\n")
    assert list(broken_links(page)) == ["#three", "gone.md"]
    with pytest.raises(ZeroDivisionError):
        run_page(page, tmp_path)

    page.write_text("```sh\nfalse\necho done\n```\n\n```text\ndone\n```\n")
    with pytest.raises(subprocess.CalledProcessError):
        run_page(page, tmp_path)

    assert words("refuted at 1.5e-07") == words("refuted at 0") != words("not refuted at 0")


def test_the_reference_lists_every_public_name():
    listed = set()
    for path in DOCS.glob("reference/api-*.rst"):
        listed.update(re.findall(r"(?m)^(?:   |\.\. data:: )(\w+)$", read(path)))
    public = {name for module in MODULES for name in module.__all__}
    assert listed == public - {"oracle"}


def test_every_public_function_and_class_has_an_example():
    public = [getattr(module, name) for module in MODULES for name in module.__all__]
    callables = [item for item in public if inspect.isfunction(item) or inspect.isclass(item)]
    documented = [item for item in callables if not (inspect.isclass(item) and issubclass(item, Exception))]
    assert len(documented) > 100
    assert [item.__name__ for item in documented if ">>> " not in item.__doc__] == []


def test_the_citation_names_this_version():
    version = tomllib.loads(read(ROOT / "pyproject.toml"))["project"]["version"]
    assert f"\nversion: {version}\n" in read(ROOT / "CITATION.cff")

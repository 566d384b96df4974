"""Run the manual's examples, and save their outputs and figures: ``python docs/refresh.py [FILE]...``.

A file is a notebook or a Markdown page. With no file, all of them are run. The fenced blocks of a page
are handled from top to bottom, in an empty folder:

- A block whose opening fence has ``file=NAME`` after its language is saved under that name, and is not run.
- A ``python`` block is run. All the blocks of one page share their variables.
- A ``text`` block that directly follows a ``python`` or ``sh`` block holds the standard output of that block.
- An ``sh`` block is run only if such an output follows it.

If the page shows an image, and the examples saved a file of the same name, that file replaces the image.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbclient import NotebookClient

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS.parent / "README.md", *sorted(set(DOCS.rglob("*.md")) - set(DOCS.glob("_build/**/*.md")))]
NOTEBOOKS = sorted(DOCS.glob("notebooks/*.ipynb"))

FENCED_BLOCK = re.compile(r"(?ms)^```(?P<language>\S*)(?: file=(?P<file>\S+))?[^\n]*\n(?P<text>.*?)^```$")
IMAGE = re.compile(r"!\[[^\]]*\]\(([^)]+)\)")


@dataclass
class Block:
    """A fenced block of a page, other than an output.

    Attributes:
        language: The first word after the opening fence.
        file: The name under which the block is saved, if any.
        text: What stands between the fences.
        lines_before: How many lines of the page come before ``text``.
        output: The place in the page of the output that is shown for this block, if there is one.
    """

    language: str
    file: str | None
    text: str
    lines_before: int
    output: slice | None = None


def find_blocks(markdown: str) -> list[Block]:
    """Return the fenced blocks of a page, each with the place of its output."""
    blocks: list[Block] = []
    end_of_code = None
    for match in FENCED_BLOCK.finditer(markdown):
        language, file, text = match.groups()
        follows_code = end_of_code is not None and markdown[end_of_code : match.start()].isspace()
        if language == "text" and file is None and follows_code:
            blocks[-1].output = slice(*match.span("text"))
        else:
            lines_before = markdown.count("\n", 0, match.start("text"))
            blocks.append(Block(language, file, text, lines_before))
        is_code = language in ("python", "sh") and file is None
        end_of_code = match.end() if is_code else None
    return blocks


def run_page(page: Path, folder: Path) -> str:
    """Run a page's examples in ``folder``, and return its text with new outputs. Any failure is raised."""
    markdown = page.read_text(encoding="utf-8")
    variables: dict[str, object] = {"__name__": "__main__"}
    outputs = []
    with contextlib.chdir(folder):
        for block in find_blocks(markdown):
            if block.file:
                Path(block.file).write_text(block.text, encoding="utf-8")
            elif block.language == "python":
                outputs.append((block.output, run_python(block, variables)))
            elif block.language == "sh" and block.output:
                outputs.append((block.output, run_shell(block.text)))

    # Replacing the last output first leaves the earlier places as they are.
    for place, printed in reversed(outputs):
        if place:
            lines = [line.rstrip() + "\n" for line in printed.rstrip().splitlines()]
            markdown = markdown[: place.start] + "".join(lines) + markdown[place.stop :]
    return markdown


def run_python(block: Block, variables: dict[str, object]) -> str:
    """Run a block of Python, and return what it printed."""
    # The checks read the source of a claim, so the block needs a file. Its line numbers are the page's.
    script = Path(f"example_at_line_{block.lines_before}.py").resolve()
    source = "\n" * block.lines_before + block.text
    script.write_text(source, encoding="utf-8")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(source, script, "exec"), variables)
    return printed.getvalue()


def run_shell(commands: str) -> str:
    """Run shell commands with this environment's ``ucrlopt``, and return what they printed."""
    search_path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    environment = os.environ | {"PATH": search_path, "COLUMNS": "100"}
    return subprocess.check_output(["bash", "-ec", commands], env=environment, encoding="utf-8")


def find_images(page: Path) -> list[Path]:
    """Return the paths of the images that a page shows."""
    return [page.parent / link for link in IMAGE.findall(page.read_text(encoding="utf-8"))]


def refresh_page(page: Path) -> None:
    """Save the outputs and the figures of a page's examples."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        page.write_text(run_page(page, folder), encoding="utf-8")
        for image in find_images(page):
            if (folder / image.name).exists():
                shutil.copyfile(folder / image.name, image)


def run_notebook(path: Path) -> nbformat.NotebookNode:
    """Return a copy of a notebook with new outputs. An exception in any cell is raised."""
    environment = os.environ | {"UCRLOPT_PROGRESS": "0"}
    environment.pop("MPLBACKEND", None)  # The kernel then chooses its own, which shows pyplot's figures.
    client = NotebookClient(nbformat.read(path, as_version=4), record_timing=False)
    return client.execute(env=environment)


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or [*PAGES, *NOTEBOOKS]:
        if path.suffix == ".ipynb":
            nbformat.write(run_notebook(path), path)
        else:
            refresh_page(path)

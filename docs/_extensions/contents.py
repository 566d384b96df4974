"""A Sphinx extension that takes the site's navigation from plain Markdown, which has no ``toctree``.

In a page called ``index.md``, each list item that begins with a link to another page makes that page a child
of the index. The children are grouped under the index's own headings. Sphinx warns of a page that no index
lists.
"""

import re

from sphinx.application import Sphinx

SECTION_START = re.compile(r"(?m)^(?=## )")
LISTED_PAGE = re.compile(r"(?m)^- \[([^\]]+)\]\(([^)]+)\.(?:md|rst|ipynb)\)")

PAGES_OUTSIDE_DOCS = {"](../CHANGELOG.md": "](changelog.md", "](../CONTRIBUTING.md": "](contributing.md"}
"""Links to the files at the top of the repository, and to the pages of the site that include those files."""


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Rewrite the text of a page, which Sphinx passes as the only item of ``source``."""
    for outside, inside in PAGES_OUTSIDE_DOCS.items():
        source[0] = source[0].replace(outside, inside)
    if page.rpartition("/")[2] == "index":
        source[0] += "".join(map(_toctree, SECTION_START.split(source[0])))


def _toctree(section: str) -> str:
    """Return a hidden ``toctree`` of the pages that a section lists, or nothing if it lists none."""
    entries = [f"{title} <{path}>" for title, path in LISTED_PAGE.findall(section)]
    if not entries:
        return ""
    options = [":hidden:"]
    if section.startswith("## "):
        heading = section.splitlines()[0].removeprefix("## ")
        options.append(f":caption: {heading}")
    return "\n".join(["", "```{toctree}", *options, "", *entries, "```", ""])


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", add_navigation)
    return {"parallel_read_safe": True}

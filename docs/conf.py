"""Sphinx's settings for the manual."""

import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "ucrlopt"
author = "The ucrlopt authors"
copyright = "2026, The ucrlopt authors"
release = metadata.version("ucrlopt")

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_copybutton",
    "contents",
    "public_names",
]
exclude_patterns = ["_build", "**/.ipynb_checkpoints"]
templates_path = ["_templates"]
nitpicky = True  # A reference to a name that does not exist is a warning.

# The pages use only the Markdown that GitHub also renders.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # The notebooks contain their outputs, and the tests run them.

default_role = "py:obj"  # In a docstring, a name in single backquotes is a reference.
# These classes differ from a function only in case, which some file systems ignore.
autosummary_filename_map = {
    name: f"{name}-class"
    for name in ("ucrlopt.Agent", "ucrlopt.Rule", "ucrlopt.Run", "ucrlopt.Structure", "verification.Claim")
}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give types and shapes in words.
napoleon_numpy_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
toc_object_entries_show_parents = "hide"

html_theme = "pydata_sphinx_theme"
html_title = f"ucrlopt {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_sourcelink = False
html_sidebars = {"index": [], "installation": []}
html_theme_options = {"header_links_before_dropdown": 5, "navbar_align": "left"}
copybutton_exclude = ".linenos, .gp, .go"  # Prompts and outputs are not copied.

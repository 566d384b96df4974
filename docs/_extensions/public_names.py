"""A Sphinx extension that links the names of the public interface, and chooses what their pages show.

The pages of the manual are plain Markdown, so they have no roles for cross-references. Instead, inline code
that begins with ``uo.`` or ``vf.`` becomes a link. If the name does not exist, the build gives a warning.
"""

import dataclasses
import inspect
import pkgutil
import re
from collections.abc import Iterator

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode

import ucrlopt
import verification

PACKAGES = {"uo": "ucrlopt", "vf": "verification"}
PUBLIC_NAME = re.compile(r"(?:uo|vf)(?:\.\w+)+")
PUBLIC_CLASSES = [
    name
    for package in (ucrlopt, verification)
    for name in package.__all__
    if inspect.isclass(getattr(package, name))
]


def link_inline_code(app: Sphinx, document: nodes.document) -> None:
    """Turn each piece of inline code that begins with a public name into a reference to that name."""
    for code in list(document.findall(nodes.literal)):
        name = PUBLIC_NAME.match(code.astext())
        if name and not isinstance(code.parent, nodes.reference | addnodes.pending_xref | nodes.title):
            reference = addnodes.pending_xref(
                "", code.deepcopy(), refdomain="py", reftype="obj", reftarget=name[0]
            )
            code.replace_self(reference)


def resolve_name(
    app: Sphinx, environment: BuildEnvironment, reference: addnodes.pending_xref, text: nodes.Element
) -> nodes.reference | None:
    """Resolve a name that begins with an alias, or an attribute that has no entry of its own."""
    documented = environment.domains.python_domain.objects
    for name in _full_names(reference):
        owner, _, attribute = name.rpartition(".")
        if name not in documented and owner in documented and _has_attribute(owner, attribute):
            name = owner
        if name in documented:
            entry = documented[name]
            return make_refnode(app.builder, environment.docname, entry.docname, entry.node_id, text, name)
    return None


def _full_names(reference: addnodes.pending_xref) -> Iterator[str]:
    """Yield the full names that a reference may mean, the likeliest first."""
    target = reference["reftarget"]
    alias, _, rest = target.partition(".")
    if alias in PACKAGES:
        yield f"{PACKAGES[alias]}.{rest}"
        return
    if reference.get("py:class"):
        yield f"{reference['py:module']}.{reference['py:class']}.{target}"
    for package in PACKAGES.values():
        yield f"{package}.{target}"


def _has_attribute(owner: str, attribute: str) -> bool:
    """Return whether a public class has this attribute, inherited or listed in its docstring."""
    cls = pkgutil.resolve_name(owner)
    if not inspect.isclass(cls):
        return False
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    is_listed = re.search(rf"(?m)^\s+{attribute}: ", cls.__doc__) is not None
    return hasattr(cls, attribute) or is_listed or attribute in [field.name for field in fields]


def hide_constructor_of_result(
    app: Sphinx, kind: str, name: str, value: object, *_: object
) -> tuple[str, None] | None:
    """Show no arguments for a class whose docstring lists only attributes, since users never build one."""
    docstring = value.__doc__ or ""
    if kind == "class" and "Attributes:" in docstring and "Args:" not in docstring:
        return "", None
    return None


def name_public_base(app: Sphinx, kind: str, name: str, value: object, _: object, lines: list[str]) -> None:
    """Link a class to its public base class, whose page describes the members that it inherits."""
    if kind == "class" and value.__base__.__name__ in PUBLIC_CLASSES:
        lines += ["", f"This class also has the attributes and methods of `{value.__base__.__name__}`.", ""]


def skip_field_of_named_tuple(app: Sphinx, kind: str, name: str, value: object, *_: object) -> bool | None:
    """Leave out the docstrings that Python generates. The class's own docstring describes these fields."""
    if (value.__doc__ or "").startswith("Alias for field number"):
        return True
    return None


def setup(app: Sphinx) -> dict[str, bool]:
    # A class shows the members that it inherits from private classes, and links to its public base.
    bases_to_omit = ",".join([*PUBLIC_CLASSES, "tuple", "BaseException"])
    app.config.autodoc_default_options = {
        "members": True,
        "inherited-members": bases_to_omit,
        "special-members": "__call__",
    }
    app.connect("doctree-read", link_inline_code)
    app.connect("missing-reference", resolve_name)
    app.connect("autodoc-process-signature", hide_constructor_of_result)
    app.connect("autodoc-process-docstring", name_public_base)
    app.connect("autodoc-skip-member", skip_field_of_named_tuple)
    return {"parallel_read_safe": True}

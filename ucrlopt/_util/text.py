"""Writing text for users: counts in words, and escaping, so that their own text prints as it was typed."""

import re
import sys
import unicodedata


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Return a count with its noun, as in "1 box" and "1,200 boxes". By default the plural adds an s."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"


def printable(text: object) -> str:
    """Return the text with its control characters escaped, so that a terminal does not act on them."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in str(text))


def encodable(text: str) -> str:
    """Escape each character that standard output cannot encode, such as δ in cp1252."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _translation(characters: str, commands: str) -> dict[str, str]:
    """Pair each character with one of the ``commands``, which are separated by spaces."""
    return dict(zip(characters, commands.split(), strict=True))


_IN_TEXT = {char: "\\" + char for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*"}
_IN_TEXT |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_IN_TEXT |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_IN_TEXT |= _translation("½⅓⅔¼¾–—‘’“”…", r"1/2 1/3 2/3 1/4 3/4 -- --- ` ' `` '' \ldots{}")
_IN_TEXT |= _translation("ßøØłŁæÆœŒ", r"\ss{} \o{} \O{} \l{} \L{} \ae{} \AE{} \oe{} \OE{}")

_IN_MATHS = _translation(
    "αβγδεϵζηθϑικλμµνξοπρςστυφϕχψω",
    r"\alpha \beta \gamma \delta \varepsilon \epsilon \zeta \eta \theta \vartheta \iota \kappa \lambda \mu"
    r" \mu \nu \xi o \pi \rho \varsigma \sigma \tau \upsilon \varphi \phi \chi \psi \omega",
)
_IN_MATHS |= _translation(
    "ΓΔΘΛΞΠΣΥΦΨΩ", r"\Gamma \Delta \Theta \Lambda \Xi \Pi \Sigma \Upsilon \Phi \Psi \Omega"
)
_IN_MATHS |= _translation(
    "±−×·≤≥≠≈∞√‖∑∈→←ℓ∝⊂⊆∩∪′∘°∂∇⟨⟩⌈⌉⌊⌋",
    r"\pm - \times \cdot \le \ge \ne \approx \infty \surd \| \sum \in \to \leftarrow \ell \propto \subset"
    r" \subseteq \cap \cup ' \circ ^\circ \partial \nabla \langle \rangle \lceil \rceil \lfloor \rfloor",
)
_ACCENTS = _translation(
    "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "` ' ^ ~ = u . \" r H v c"
)
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def latex_text(text: object, *, math: bool = False) -> str:
    r"""Return ``text`` as LaTeX that pdflatex prints as it was typed, without any extra package.

    Greek letters, accents and common mathematical signs are translated. Any other character that pdflatex
    lacks is written as its code point, as in [U+4E2D].

    Args:
        text: Any object. It is converted with `str`.
        math: Whether to leave text between two dollar signs unchanged, so that it is typeset as mathematics.

    Examples:
        >>> import ucrlopt as uo
        >>> print(uo.latex_text("ucrl_2, δ = 5%"))
        ucrl\_2, $\delta$ = 5\%
    """
    if math:
        parts = re.split(r"(\$[^$]+\$)", str(text))
        return "".join(part if place % 2 else latex_text(part) for place, part in enumerate(parts))
    pieces: list[str] = []
    for char in "".join(map(_decomposed, re.sub(r"\s", " ", str(text)))):
        if char in _ACCENTS and pieces:
            pieces[-1] = f"\\{_ACCENTS[char]}{{{pieces[-1]}}}"
        else:
            pieces.append(_latex_character(char))
    return "".join(pieces)


def _decomposed(char: str) -> str:
    """Return a letter as its base letter followed by its accents, and any other character as it is."""
    return unicodedata.normalize("NFD", char) if char.isalpha() else char


def _latex_character(char: str) -> str:
    if char in _IN_TEXT:
        return _IN_TEXT[char]
    if char in _IN_MATHS:
        return f"${_IN_MATHS[char]}$"
    if char.isascii() and char.isprintable():
        return char
    if script := _SCRIPTS.get(unicodedata.decomposition(char).partition(" ")[0]):
        return f"{script}{{{latex_text(unicodedata.normalize('NFKC', char))}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"

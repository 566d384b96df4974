"""The text of a report, with its long rows wrapped so that it fits a terminal or a page."""

import textwrap

from ucrlopt._util.text import encodable

from .report import Report

_COLUMNS = 100


def wrapped_repr(report: Report) -> str:
    """Return a report's heading and rows. Lines break only at spaces, so that a number is never split."""
    rows = list(report._rows())
    label_width = max((len(label) for label, _ in rows), default=0)
    margin = label_width + 4
    wrapper = textwrap.TextWrapper(_COLUMNS - margin, break_long_words=False, break_on_hyphens=False)
    lines = [f"{report.subject}: {report.verdict}"]
    for label, text in rows:
        pieces = [piece for line in text.splitlines() for piece in wrapper.wrap(line) or [""]]
        lines.append(f"  {label:<{label_width}}  " + ("\n" + " " * margin).join(pieces))
    return encodable("\n".join(lines))

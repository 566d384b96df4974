"""``ucrlopt report``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .._util.errors import InputError
from . import options
from .output import note, say
from .results import Drawing, exit_if_incomplete, refuse_to_destroy, show_study

_SIGNATURE_COLUMNS = 7
"""An earlier table is known by its first columns, since a release may add others after them."""


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that run was given as --out.")],
    *,
    plots: options.Plots = None,
    no_plot: options.NoPlot = False,
    gap: options.Gap = False,
    scale: options.Scale = "linear",
    lower_bound: options.LowerBound = False,
    tables: Annotated[
        list[Path] | None,
        Option("--table", metavar="PATH", help="Write the table to this .csv or .tex file. May be repeated."),
    ] = None,
    layout: Annotated[
        str, Option(metavar="NAME", help="A .tex table's: rows, or grid for agents by models.")
    ] = "rows",
    tidy: Annotated[Path | None, Option(metavar="PATH", help="Write a .csv file with a row a run.")] = None,
    curves: Annotated[
        Path | None, Option(metavar="PATH", help="Write a .csv file with a row for each point of each curve.")
    ] = None,
    math: options.Math = False,
    as_json: options.Json = False,
) -> None:
    """Make figures and tables from a stored study."""
    from ..experiments.store import read_study
    from ..experiments.tables import as_csv
    from ..io.files import blaming

    study = read_study(folder)
    drawing = Drawing(plots, no_plot, folder, gap=gap, scale=scale, lower_bound=lower_bound, math=math)
    latex = study.to_latex(layout=layout, gap=gap, math=math)
    wanted = [(path, {".csv": study.to_csv(), ".tex": latex}) for path in tables or ()]
    wanted += [
        (path, {".csv": as_csv(study.columns(curves=path is curves))}) for path in (tidy, curves) if path
    ]
    texts = {}
    for path, forms in wanted:
        if path.suffix.lower() not in forms:
            raise InputError(f"{path}: this is saved as {' or '.join(forms)}")
        if path in texts:
            raise InputError(f"{path} is named twice")
        texts[path] = forms[path.suffix.lower()]
        first_line = texts[path].partition("\n")[0]
        refuse_to_destroy(path.expanduser(), ",".join(first_line.split(",")[:_SIGNATURE_COLUMNS]))
    show_study(study, drawing, as_json)
    for path, text in texts.items():
        with blaming(path):
            path.expanduser().write_text(text, "utf-8", "backslashreplace")
        (note if as_json else say)(f"Table: {path}")
    exit_if_incomplete(study)

"""The commands, and how any of them ends. Each imports the library only when it runs, so help is quick."""

import functools
import io
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

from .._util.errors import InputError, OracleError, interruptible
from . import interval, list, report, run, save, solve, verify
from .output import note

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print("ucrlopt", metadata.version("ucrlopt"))
        raise typer.Exit


@app.callback()
def _ucrlopt(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Certified optimistic reinforcement learning in tabular average-reward MDPs."""


def _register(name: str, command: Callable[..., None]) -> None:
    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            from numba.core import event

            from ..experiments.compiling import CompileNotice

            notice = event.install_listener("numba:compile", CompileNotice())
            with interruptible(), warnings.catch_warnings(), notice:
                warnings.showwarning = lambda message, *where, **more: note(f"Warning: {message}")
                command(**arguments)
        except (InputError, OracleError) as error:
            note("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())]))
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
        except KeyboardInterrupt as interrupt:
            note(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
            raise typer.Exit(130) from None

    app.command(name)(guarded)


_register("solve", solve.solve)
_register("run", run.run)
_register("verify", verify.verify)
_register("report", report.report)
_register("interval", interval.interval)
_register("save", save.save)
_register("list", list.list_names)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal's encoding has √ and δ.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="ucrlopt")

"""The ``ucrlopt`` program: its commands, and how their errors and warnings reach the user."""

import functools
import io
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from .._util.errors import InputError, OracleError, interruptible
from .interval import interval
from .list_names import list_names
from .output import print_to_stderr
from .save import save
from .solve import solve
from .study import report, run
from .verify import verify

_DESCRIPTION = "Certified optimistic reinforcement learning in tabular average-reward MDPs."

_EXIT_FAILURE = 1
_EXIT_BAD_INPUT = 2
_EXIT_INTERRUPTED = 130

_COMMANDS: dict[str, Callable[..., None]] = {
    "solve": solve,
    "run": run,
    "verify": verify,
    "report": report,
    "interval": interval,
    "save": save,
    "list": list_names,
}


def main() -> None:
    """Run the command that the program's arguments name."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal's encoding has √ and δ.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="ucrlopt")


def _create_app() -> typer.Typer:
    program = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    program.callback(help=_DESCRIPTION)(_global_options)
    for name, command in _COMMANDS.items():
        program.command(name)(_with_error_reporting(command))
    return program


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib import metadata

        print("ucrlopt", metadata.version("ucrlopt"))
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Declare the options that come before a command's name."""


def _with_error_reporting(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command, with warnings, expected errors and Ctrl-C shown as plain lines and no traceback."""

    @functools.wraps(command)
    def wrapper(**arguments: object) -> None:
        try:
            from numba.core import event

            from .._util.jit import COMPILE_EVENT, CompileNotice

            compile_notice = event.install_listener(COMPILE_EVENT, CompileNotice())
            with interruptible(), warnings.catch_warnings(), compile_notice:
                warnings.showwarning = _show_warning
                command(**arguments)
        except (InputError, OracleError) as error:
            print_to_stderr("\n".join([f"Error: {error}", *_notes(error)]))
            raise typer.Exit(_EXIT_BAD_INPUT if isinstance(error, InputError) else _EXIT_FAILURE) from None
        except KeyboardInterrupt as interrupt:
            print_to_stderr(" ".join(["Interrupted.", *_notes(interrupt)]))
            raise typer.Exit(_EXIT_INTERRUPTED) from None

    return wrapper


def _show_warning(message: Warning | str, *details: object, **named_details: object) -> None:
    print_to_stderr(f"Warning: {message}")


def _notes(error: BaseException) -> list[str]:
    """Return the notes that ``add_note`` gave an exception. The attribute is absent until there is one."""
    return getattr(error, "__notes__", [])


app = _create_app()

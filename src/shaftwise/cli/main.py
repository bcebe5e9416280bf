"""The entry point: loads the command, and turns errors into messages and exit codes."""

import os
import pkgutil
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from shaftwise import __version__
from shaftwise.cli.flags import register_flags
from shaftwise.cli.option_groups import expand_option_groups
from shaftwise.cli.terminal import print_stderr
from shaftwise.errors import ShaftwiseError, ShaftwiseWarning, UsageError

# Each is a module of this package that defines a function, or a typer.Typer, of the same name.
COMMANDS = (
    "demo",
    "info",
    "analyze",
    "monitor",
    "train",
    "diagnose",
    "evaluate",
    "portrait",
    "orbit",
    "orders",
    "simulate",
)
# The help is plain text, because importing rich would double the time to show it.
TYPER_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
}


class LazyCommandGroup(TyperGroup):
    """A command group that imports only the command that is run."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        definition = pkgutil.resolve_name(f"shaftwise.cli.{cmd_name}:{cmd_name}")
        if not isinstance(definition, typer.Typer):
            function, definition = definition, typer.Typer(**TYPER_SETTINGS)
            definition.command()(expand_option_groups(function))
        command = typer.main.get_command(definition)
        register_flags(command)
        return command


app = typer.Typer(cls=LazyCommandGroup, no_args_is_help=True, **TYPER_SETTINGS)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"shaftwise {__version__}")
        raise typer.Exit


@app.callback()
def shaftwise(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Vibration diagnosis that still holds when the speed changes.

    \b
    Example:
      shaftwise analyze pump.wav --rpm 1780 --unit g --bearing 6205
      shaftwise train manifest.csv -o pump.model
      shaftwise diagnose pump.model new-recordings/ --rpm 1200
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: with 0 on success, 1 if an input failed, and 2 on wrong usage."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", ShaftwiseWarning)
        warnings.showwarning = lambda message, *_, **__: print_stderr(f"Warning: {message}")
        try:
            try:
                app(arguments, prog_name="shaftwise")
            finally:
                sys.stdout.flush()
        except ShaftwiseError as error:
            print_stderr(f"Error: {error}")
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except OSError as error:
            _report_os_error(error)
            sys.exit(1)


def _report_os_error(error: OSError) -> None:
    """Print one line for a failure of the system, such as a full disk behind stdout."""
    if not isinstance(error, BrokenPipeError):
        subject = error.filename or "The output could not be written"
        print_stderr(f"Error: {subject}: {error.strerror or error}.")
    if error.filename is None and sys.__stdout__ and sys.stdout is sys.__stdout__:
        # The interpreter flushes stdout again at exit, which would repeat the error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())

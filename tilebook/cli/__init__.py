"""The `tilebook` command. Each command imports the service only if it needs it.

This folder has what the commands share: options, output, and the choice between a service and the local database.
It may use every other part of Tilebook, and none imports it.
"""

import atexit
import gc
import sys
from typing import Annotated, NoReturn

import typer

from tilebook.cli import output
from tilebook.cli.commands.bench import bench
from tilebook.cli.commands.books import books, export, import_
from tilebook.cli.commands.doctor import doctor
from tilebook.cli.commands.jobs import jobs
from tilebook.cli.commands.plan import plan
from tilebook.cli.commands.query import query
from tilebook.cli.commands.serve import serve, worker
from tilebook.cli.commands.tune import tune
from tilebook.cli.commands.warm import warm
from tilebook.kernels.errors import TilebookError
from tilebook.tuner.ops.packages import load_packages
from tilebook.version import __version__

_OBJECTS_PER_COLLECTION = 200_000

app = typer.Typer(
    help="Tunes GPU kernels for a model's shapes, and keeps the best configs in a book that vLLM can serve with.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (doctor, plan, tune, query, warm, serve, worker):
    app.command()(command)
app.add_typer(bench, name="bench")
app.command()(export)
app.command("import")(import_)
app.add_typer(books, name="books")
app.add_typer(jobs, name="jobs")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tilebook {__version__}")
        raise typer.Exit


@app.callback()
def _before_a_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    if context.invoked_subcommand != "serve":  # the web process runs no code of other packages
        load_packages()


def main() -> NoReturn:
    output.escape_what_cannot_be_encoded()
    # Libraries and books stay to the end. Searching them for garbage, again at the exit, took a third of a command.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(_skip_last_collection)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="tilebook", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except (TilebookError, OSError) as error:
        _fail(str(error), 1)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # its bindings would list whatever is left as leaks
        gc.freeze()


def _fail(message: str, status: int) -> NoReturn:
    print("tilebook:", *message.split(), file=sys.stderr)
    sys.exit(status)

"""`tilebook books`, `export` and `import`."""

from dataclasses import asdict
from typing import Annotated

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import connect
from tilebook.cli.books.changes import delete, history, name, withdraw
from tilebook.cli.books.files import export, import_
from tilebook.cli.books.review import diff, show

__all__ = ["books", "export", "import_"]

books = typer.Typer(rich_markup_mode=None)


@books.callback(invoke_without_command=True)
def list_by_default(
    context: typer.Context, limit: options.Limit = 50, offset: options.Offset = 0, as_json: options.Json = False
) -> None:
    """List, publish, compare and name books, or withdraw results."""
    if context.invoked_subcommand is None:
        list_books(limit, offset, as_json)
    else:
        options.pass_on(context)


@books.command("list")
def list_books(limit: options.Limit = 50, offset: options.Offset = 0, as_json: options.Json = False) -> None:
    """List the published books, newest first."""
    with connect("books") as service:
        published = output.page(service.books, limit, offset)
    if as_json:
        output.print_json([asdict(book) for book in published])
        return
    table = output.table("id", "gpu", "entries", "published", "label", "names", numeric=("entries",))
    for book in published:
        moment = output.moment_text(book.created_at)
        table.add_row(book.id, book.gpu, f"{book.entries:,}", moment, book.name, ", ".join(book.names))
    output.console().print(table if published or offset else "No book has been published.")


@books.command()
def publish(
    gpu: options.GpuName = None,
    name: Annotated[
        str | None, typer.Option(help="A label for the list. To pin a book by name, see `books name`.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Snapshot a GPU type's live book, and print the new id."""
    with connect("books") as service:
        book = service.publish(gpu, name=name)
    if not book.new:
        label = f"keeps its label {book.name!r}" if book.name else "stays without a label"
        kept = f", and {label}" if name and name != book.name else ""
        output.tell(f"Nothing has changed: the live book of {book.gpu} is published already as {book.id}{kept}")
    if as_json:
        output.print_json(asdict(book))
    else:
        if book.new:
            output.tell(f"Published {book.entries:,} entries for {book.gpu}")
        print(book.id)


for command in (show, diff, name, history, withdraw, delete):
    books.command()(command)

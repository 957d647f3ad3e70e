"""`tilebook books`, `export` and `import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import connect
from tilebook.cli.books.changes import delete, history, name, withdraw
from tilebook.cli.books.pages import Offset, page
from tilebook.cli.books.review import diff, show
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.files.reading import read_book_bytes
from tilebook.tuner.books.files.writing import write_whole

File = Annotated[Path, typer.Argument(metavar="FILE", help="A book, as JSON or gzipped.")]

books = typer.Typer(rich_markup_mode=None)


@books.callback(invoke_without_command=True)
def list_by_default(
    context: typer.Context, limit: options.Limit = 50, offset: Offset = 0, as_json: options.Json = False
) -> None:
    """List, publish, review and name books, or take results back."""
    if context.invoked_subcommand is None:
        list_books(limit, offset, as_json)


@books.command("list")
def list_books(limit: options.Limit = 50, offset: Offset = 0, as_json: options.Json = False) -> None:
    """List the published books, newest first."""
    with connect("books") as service:
        published = page(service.books, limit, offset)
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
    """Freeze the live book of a GPU type, and print the id that pins it."""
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


def export(
    file: File,
    gpu: options.GpuName = None,
    book: Annotated[
        str | None, typer.Option(metavar="ID", help="A published book's id or name. Default: the live one.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a book to a file."""
    if gpu and book:
        raise InputError("gpu", "a published book has its own, so give either --gpu or --book")
    with connect("export") as service:
        fetched = service.book(gpu, book_id=book)
    data = fetched.data if fetched else b""
    frozen = parse_book(data)
    entries = sum(1 for _ in frozen.book) + frozen.left_out
    if not entries:
        raise TilebookError(f"nothing has been tuned for {frozen.gpu.name}; --gpu names another GPU type")
    write_whole(file, data)
    if as_json:
        output.print_json({"id": frozen.id, "gpu": frozen.gpu.name, "entries": entries})
    else:
        print(f"Wrote book {frozen.id} to {file}: {entries:,} entries for {frozen.gpu.name}")


def import_(file: File, as_json: options.Json = False) -> None:
    """Add a book file's entries to the live book, all or none."""
    try:
        data = read_book_bytes(file)
        with connect("import") as service:
            imported = service.import_book(data)
    except InputError as error:
        raise (InputError(str(file), error.reason) if error.field == "book" else error) from None
    if as_json:
        output.print_json(asdict(imported))
    else:
        print(f"Imported book {imported.id}: {imported.entries:,} entries for {imported.gpu}, {imported.added:,} new")

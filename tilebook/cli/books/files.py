"""`tilebook export` and `import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import connect
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.bookfile import dump_book, parse_book
from tilebook.tuner.books.files import locked, read_book_bytes, write_whole
from tilebook.tuner.books.references import LIVE, is_book_id
from tilebook.tuner.books.shipped import shipped_with_id

File = Annotated[Path, typer.Argument(metavar="FILE", help="A book, as JSON or gzipped.")]


def export(
    file: File,
    gpu: options.GpuName = None,
    book: Annotated[
        str | None, typer.Option(metavar="ID", help="A published book's id or name. Default: the live one.")
    ] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Overwrite a file that is not a book, or has results that the database lacks."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write a book to a file."""
    data = _fetch(book, gpu)
    frozen = parse_book(data)
    if gpu and gpu_named(gpu).name != frozen.gpu.name:
        raise InputError("gpu", f"{book} has no book for {gpu_named(gpu).name}, only for {frozen.gpu.name}")
    entries = sum(1 for _ in frozen.book) + frozen.left_out
    if not entries:
        raise TilebookError(f"nothing has been tuned for {frozen.gpu.name}; --gpu names another GPU type")
    with locked(file):
        if file.exists() and not force:
            _check_nothing_is_lost(file, data)
        write_whole(file, data)
    if as_json:
        output.print_json({"id": frozen.id, "gpu": frozen.gpu.name, "entries": entries})
    else:
        print(f"Wrote book {frozen.id} to {file}: {entries:,} entries for {frozen.gpu.name}")


def import_(file: File, as_json: options.Json = False) -> None:
    """Add a book file's results to the live book, and publish it."""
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


def _fetch(book: str | None, gpu: str | None) -> bytes:
    if book and is_book_id(book) and (shipped := shipped_with_id(book)):
        return dump_book(shipped.book, shipped.gpu)
    with connect("export") as service:
        fetched = service.book(gpu, book_id=None if book == LIVE else book)
    return fetched.data if fetched else b""


def _check_nothing_is_lost(file: Path, data: bytes) -> None:
    try:
        if (old := read_book_bytes(file)) in (b"", data):
            return
        parse_book(old)  # so that a file that is no book is sent nowhere
    except InputError as error:
        raise InputError(str(file), f"{error.reason}. It is left as it is; --force replaces it") from None
    with connect("export") as service:
        unknown = service.count_unknown(old)
    if unknown:
        reason = f"has results that the database never had ({unknown:,}). Import it first, or lose them with --force"
        raise InputError(str(file), reason)

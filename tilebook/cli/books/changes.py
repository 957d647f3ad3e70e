"""`tilebook books history`, `withdraw`, `delete` and `name`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import connect
from tilebook.client.remote.replies import BookName
from tilebook.kernels.errors import InputError


def history(limit: options.Limit = 50, offset: options.Offset = 0, as_json: options.Json = False) -> None:
    """List the imports, jobs and uploads that added results."""
    with connect("books") as service:
        additions = output.page(service.additions, limit, offset)
    if as_json:
        output.print_json([asdict(each) for each in additions])
        return
    table = output.table("id", "kind", "results", "added", "withdrawn", "name", numeric=("results",))
    for each in additions:
        moments = (moment and output.moment_text(moment) for moment in (each.created_at, each.withdrawn_at))
        table.add_row(each.id, each.kind, f"{each.problems or each.results:,}", *moments, each.name)
    output.console().print(table if additions or offset else "Nothing has been imported or tuned.")


def withdraw(
    addition_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="An import, job or upload from `books history`.")
    ] = None,
    kernel: Annotated[
        str | None, typer.Option(metavar="OP", help="Withdraw all of this op's results, on every GPU type.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Restore the withdrawn results.")] = False,
    as_json: options.Json = False,
) -> None:
    """Withdraw the results of an import, job, upload or kernel. Earlier results then apply again."""
    if bool(addition_id) == bool(kernel):
        raise InputError("id", "give either an ID or --kernel")
    with connect("books") as service:
        addition = (
            service.withdraw_kernel(kernel, undo=undo) if kernel else service.withdraw(str(addition_id), undo=undo)
        )
        names = service.names()
    if as_json:
        output.print_json(asdict(addition))
    else:
        verb = "Restored" if undo else "Withdrew"
        print(f"{verb} {addition.kind} {kernel or addition.id}: {addition.problems or addition.results:,} results")
    if addition.kept:
        output.tell(f"{addition.kept:,} of them still count, because a later import has them too")
    if names and not undo:
        pinned = ", ".join(each.name for each in names)
        output.tell(f"Published books do not change. To go back there too: tilebook books name NAME --back ({pinned})")


def delete(
    book_id: Annotated[str, typer.Argument(metavar="ID", help="The book's id.")], as_json: options.Json = False
) -> None:
    """Remove a published book that no name points to. The live book keeps its results."""
    with connect("books") as service:
        book = service.delete_book(book_id)
    if as_json:
        output.print_json(asdict(book))
    else:
        print(f"Deleted book {book.id}: {book.entries:,} entries for {book.gpu}")


def name(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Such as prod. Default: list all.")] = None,
    book: Annotated[str | None, typer.Argument(metavar="BOOK", help="The id or name of a published book.")] = None,
    back: Annotated[bool, typer.Option("--back", help="Undo the last move. Repeat to go further back.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the name. --back restores it.")] = False,
    gpu: Annotated[str | None, typer.Option(help="Change only its book of this GPU type.")] = None,
    limit: options.Limit = 200,
    offset: options.Offset = 0,
    as_json: options.Json = False,
) -> None:
    """Point a name at a book, move it back, or show its history. A name holds one book for each GPU type."""
    changes = (book is not None) + back + remove
    if changes > (name is not None):
        raise InputError("name", "give a NAME, and at most one of BOOK, --back and --remove")
    if gpu and not changes:
        raise InputError("gpu", "goes with BOOK, --back or --remove")
    with connect("books") as service:
        if name is None:
            _print_names(service.names(), as_json)
            return
        if book is not None:
            found = service.point_name(name, book, gpu=gpu)
        elif changes:
            found = (service.move_name_back if back else service.remove_name)(name, gpu=gpu)
        else:
            moves = output.page(lambda count, start: service.name(name, count, start).history, limit, offset)
            found = replace(service.name(name, 1), history=moves)
    if as_json:
        output.print_json(asdict(found))
    elif changes and len(found.books) > 1:
        print(*(f"{name} is book {book_id} for {each}" for each, book_id in found.books.items()), sep="\n")
    elif changes:
        print(f"{name} is book {found.book}" if found.book else f"{name} is removed")
    else:
        table = output.table("moved", "action", "book", "gpu")
        for move in found.history:
            table.add_row(output.moment_text(move["moved_at"]), move["action"], *_cells(move["books"]))
        output.console().print(table)


def _print_names(names: list[BookName], as_json: bool) -> None:
    if as_json:
        output.print_json([{key: value for key, value in vars(each).items() if key != "history"} for each in names])
        return
    table = output.table("name", "book", "gpu", "moved")
    for each in names:
        table.add_row(each.name, *_cells(each.books), output.moment_text(each.moved_at))
    output.console().print(table if names else "No book has a name.")


def _cells(books: dict[str, str]) -> tuple[str, str]:
    return "\n".join(books.values()), "\n".join(books)

"""`tilebook warm`."""

from dataclasses import replace
from typing import Annotated

import typer

from tilebook.cli import options, output
from tilebook.client.remote.book_source import Source
from tilebook.client.runtime.kernel_set import KernelSet, books_for
from tilebook.client.runtime.precompile import precompile
from tilebook.kernels.errors import TilebookError
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.runtime.cubins import cache_folder, cached
from tilebook.tuner.books.keys import default_gpu
from tilebook.tuner.ops import op_named

_BOOK_HELP = (
    "A book's id or name, a file, or a service's URL for its live book. Default: TILEBOOK_BOOK or TILEBOOK_URL."
)
_GPU_HELP = (
    "The GPU type to compile for. Default: the book's type, or all types of a name. For a live book, TILEBOOK_GPU or "
    "this machine's GPU."
)


def warm(
    book: Annotated[str | None, typer.Argument(metavar="BOOK", help=_BOOK_HELP)] = None,
    gpu: Annotated[str | None, typer.Option(help=_GPU_HELP)] = None,
    ops: Annotated[str | None, typer.Option(help="Compile only these ops, with commas between them.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compile a book's kernels ahead of time, as in an image build.

    The book and its kernels go into TILEBOOK_CACHE, so that a server starts without fetching or compiling them. It
    needs Triton, but no GPU.
    """
    names = [op_named(name.strip()).name for name in ops.split(",")] if ops else None
    source = replace(Source.of_argument(book), keeps=True)
    if gpu or len(source.named) < 2:
        warmed = [_warm(source, gpu, names)]
    else:  # so that one image serves the name's whole fleet
        warmed = [_warm(source, each, names) for each, _ in source.named]
    if as_json:
        output.print_json(warmed[0] | ({"others": warmed[1:]} if warmed[1:] else {}))
        return
    for each in warmed:
        print(
            f"{each['kernels']} kernels for {each['gpu']} and book {each['book'] or 'none'} are in {each['cache']}, "
            f"{each['compiled']} of them new"
        )


def _warm(source: Source, gpu: str | None, ops: list[str] | None) -> dict[str, object]:
    pinned = source.pinned(gpu) if source.file or source.book_id else None
    target = gpu_named(gpu) if gpu else pinned.frozen.gpu if pinned and pinned.frozen else default_gpu()
    frozen, _, trouble = pinned or source.find(target)
    if trouble:
        raise TilebookError(trouble)
    cubins, fresh = precompile(KernelSet(target, books_for(frozen, target), ops))
    folder, book_id = cache_folder(), frozen.id if frozen else None
    if not all(map(cached, cubins)):
        raise TilebookError(f"could not write the kernels to {folder}")
    return {"book": book_id, "gpu": target.name, "kernels": len(cubins), "compiled": fresh, "cache": str(folder)}

"""Lists that are longer than one reply."""

from collections.abc import Callable
from typing import Annotated, TypeVar

import typer

from tilebook.cli import output

T = TypeVar("T")

Offset = Annotated[int, typer.Option(min=0, max=(1 << 31) - 1000, help="How many items to skip, to get a later page.")]


def page(fetch: Callable[[int, int], list[T]], limit: int, offset: int) -> list[T]:
    """Says so if there is another."""
    items = fetch(limit, offset)
    if len(items) == limit and fetch(1, offset + limit):
        output.tell(f"There are more: --offset {offset + limit} lists the next page")
    return items

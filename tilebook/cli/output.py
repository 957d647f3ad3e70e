"""Prints to the terminal. Results go to stdout and everything else to stderr."""

import io
import json
import re
import sys
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.table import Column, Table

_UNLIMITED_WIDTH = 1000
# Control characters, and the surrogates that stand for the bytes of a file's name that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

T = TypeVar("T")


def escape_what_cannot_be_encoded() -> None:
    """A character that the terminal's encoding lacks is printed as its code, as Python does on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def console(*, stderr: bool = False) -> Console:
    """Text is never read as markup, and is not wrapped for a pipe or a file."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _UNLIMITED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def table(*headers: str, numeric: tuple[str, ...] = ()) -> Table:
    """In a narrow terminal the text columns wrap, and the numbers stay whole."""
    columns = (
        Column(header, justify="right", no_wrap=True) if header in numeric else Column(header, overflow="fold")
        for header in headers
    )
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def print_json(content: object) -> None:
    print(json.dumps(content, indent=2))


def moment_text(moment: str) -> str:
    """A time from a reply, in this machine's zone."""
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def page(fetch: Callable[[int, int], list[T]], limit: int, offset: int) -> list[T]:
    """One page of a list. It says so if there is another."""
    items = fetch(limit, offset)
    if len(items) == limit and fetch(1, offset + limit):
        tell(f"There are more: --offset {offset + limit} lists the next page")
    return items

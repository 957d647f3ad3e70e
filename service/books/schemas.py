"""What is told of published books, their names, additions and misses."""

from datetime import datetime
from typing import Literal

from tilebook.service.db.origins import Kind
from tilebook.service.schemas import Input, Key, Label, Output, Text, examples


class Publication(Input):
    model_config = examples({"gpu": "h100", "name": "release 14"})

    gpu: Text | None = None
    """Defaults to the service's."""
    name: Label | None = None
    """A label for lists of books. A book keeps the one that it was first published with."""


class PublishedBook(Output):
    id: str
    """The hash of its content."""
    name: str | None
    gpu: str
    entries: int
    created_at: datetime
    names: list[str]
    """Those that point to it."""


class NameTarget(Input):
    model_config = examples({"book": "063bf587c180d30b"})

    book: Label
    """The id of a published book, or another name."""


class NameMove(Output):
    action: Literal["set", "back", "remove"]
    book: str | None
    moved_at: datetime


class BookName(Output):
    name: str
    book: str | None
    """The id that it points to. Null once the name is removed."""
    moved_at: datetime


class NameHistory(BookName):
    history: list[NameMove]
    """Newest first."""


class Addition(Output):
    id: str
    """That of the imported book, or of the job."""
    kind: Kind
    """`tune` is a command that worked straight on the database."""
    name: str | None
    """The job's label."""
    results: int
    kept: int
    """Those that count though it is withdrawn, because a later import has them too."""
    created_at: datetime
    withdrawn_at: datetime | None


class Imported(Output):
    id: str
    gpu: str
    entries: int
    added: int
    """The entries that the live book did not have already."""


class RecordedMiss(Key):
    count: int
    seen_at: datetime
    job_id: str | None
    """The job that last tried to tune it."""

"""What is told of published books, imports and misses."""

from datetime import datetime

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

"""The refusals that have an HTTP status of their own."""

from tilebook.kernels.errors import InputError, TilebookError


class NotFoundError(InputError):
    def __init__(self, kind: str, id_: str) -> None:
        super().__init__("id", f"there is no {kind} {id_[:80]!r}")


class ConflictError(InputError):
    """The request is sound, but something has to be changed before it can be carried out."""


class QueueFullError(TilebookError):
    """The same request may be taken once some of the queued work is done."""

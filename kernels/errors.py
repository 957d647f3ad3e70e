"""The errors that Tilebook raises on purpose. Each message is one line that names the cause."""


class TilebookError(Exception):
    """The base of every error that Tilebook raises on purpose."""


class InputError(TilebookError, ValueError):
    """An argument, query or file that cannot be used. `field` names the part at fault."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(field, reason)
        self.field = field
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.field}: {self.reason}"


class CompileError(TilebookError):
    """A kernel could not be compiled."""


class CudaError(TilebookError):
    """The CUDA driver refused a call."""

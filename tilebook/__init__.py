"""Autotuned GPU kernels for LLM serving."""

import importlib
from typing import TYPE_CHECKING

from tilebook.kernels.errors import InputError, TilebookError

if TYPE_CHECKING:
    from tilebook.client.http import Client

__all__ = ["Client", "InputError", "TilebookError"]

# Every process that Tilebook starts imports this package, so a name that needs a large library loads on first use.
_LAZY = {"Client": "tilebook.client.http"}

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module(_LAZY[name]), name)
        return value

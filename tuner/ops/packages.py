"""Ops of other packages, which name their records in the entry-point group `tilebook.ops`."""

import dataclasses
import functools
import logging
import re
from importlib.metadata import entry_points

from tilebook.tuner.books.keys import AUTOTUNE, WORD
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.record import Op

log = logging.getLogger("tilebook")

_NAME = re.compile(r"[a-z][a-z0-9_.-]{0,63}")  # a file of shapes is read in lower case
_FIELD_TYPES = (bool, int, float, str)

PACKAGED: dict[str, Op] = {}
"""Those that this process has loaded."""


@functools.cache
def load_packages() -> None:
    """Adds their ops to `OPS`. Importing Tilebook does not, so neither a web process nor an engine runs their code."""
    for entry in entry_points(group="tilebook.ops"):
        try:
            op = entry.load()
            _check(op)
        except Exception as error:  # one broken package must not stop the tuning of every other op
            log.warning("The op %s (%s) is left out: %s: %s", entry.name, entry.value, type(error).__name__, error)
        else:
            OPS[op.name] = PACKAGED[op.name] = op


def _check(op: object) -> None:
    """A result that no book can hold would keep the whole live book from its readers."""
    if not isinstance(op, Op):
        raise TypeError(f"it must be an Op, not a {type(op).__name__}")
    if not _NAME.fullmatch(op.name):
        raise ValueError(f"its name must be a lower-case word of at most 64 characters, not {op.name[:80]!r}")
    if op.name in OPS:
        raise ValueError(f"there is an op named {op.name} already")
    if not (op.dtypes and op.spaces and op.grid) or AUTOTUNE in op.spaces:
        raise ValueError(f"it needs dtypes, a grid, and spaces, of which none is named {AUTOTUNE}")
    own = {space.revision for name, each in OPS.items() if name not in PACKAGED for space in each.spaces.values()}
    words = [*op.dtypes, *op.spaces, *op.variant]
    for space in op.spaces.values():
        if space.revision in own:
            raise ValueError("its revision is that of one of Tilebook's own kernels")
        words.append(space.revision)
        for field in dataclasses.fields(space.config_type):
            words.append(field.name)
            if field.type not in _FIELD_TYPES:
                raise TypeError(f"its config's {field.name} must be a bool, int, float or str, not {field.type!r}")
    for word in words:
        if not WORD.fullmatch(word):
            raise ValueError(f"{word[:80]!r} must be 1 to 64 letters, digits and _.-")

"""How a book is referred to: by its id, by a name that points to it, or as the live one."""

import re

from tilebook.kernels.errors import InputError

LIVE = "live"

_ID = re.compile(r"[0-9a-f]{16}")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


def is_book_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def is_book_name(text: str) -> bool:
    """A name stands where an id or a file may, so it must not look like either."""
    return bool(_NAME.fullmatch(text)) and not (is_book_id(text) or text == LIVE or text.endswith((".json", ".gz")))


def checked_name(text: str) -> str:
    if not is_book_name(text):
        rule = f"up to 64 letters, digits and _.-, and neither an id, a file's name nor {LIVE!r}"
        raise InputError("name", f"must be {rule}, not {text[:80]!r}")
    return text

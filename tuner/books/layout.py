"""The JSON of a book file, decoded by type.

JSON can take thirty times its size once it is parsed. So each part is refused at its first value of a wrong type, and
is decoded only when its turn comes.
"""

import itertools
import json
import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.files import MAX_BYTES
from tilebook.tuner.books.keys import MAX_M, WORD
from tilebook.tuner.books.problem import FIELDS

T = TypeVar("T")

FORMAT = 2
"""The highest that this release reads. It added variants, longer names of ops, and any scalar in a config."""
MIN_ENTRY_BYTES = 40
"""An entry's line is longer than this with any revision of Tilebook's."""
MAX_ENTRIES = MAX_BYTES // MIN_ENTRY_BYTES
SHAPE_FIELDS = {name: field.type for name, field in FIELDS.items() if name not in ("m", "gpu")}

_BAD_JSON = msgspec.DecodeError, UnicodeError, RecursionError
_MAX_PART_BYTES = 1 << 18  # a config of 64 fields has less, even with 200 escaped characters in each
_Time = Annotated[float, Meta(gt=0, lt=1e12)]
_TIME_RULE = "must have times that are positive numbers of microseconds"
_ROW_RULES = (
    f"must have an m from 1 to {MAX_M:,}",
    "must have a revision that is a plain word",
    "names a config that the book does not have",
    _TIME_RULE,
    _TIME_RULE,
)


class Row(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    m: Annotated[int, Meta(ge=1, le=MAX_M)]
    revision: Annotated[str, Meta(pattern=rf"(?a)\A{WORD.pattern}\Z")]
    config: str
    time_us: _Time
    baseline_us: _Time | None


_Shape = msgspec.defstruct(
    "_Shape",
    [*(field for field in SHAPE_FIELDS.items() if field[0] != "variant"), ("entries", Raw), ("variant", str, None)],
    forbid_unknown_fields=True,
    gc=False,
)


class _Head(Struct):
    tilebook_book: Annotated[int, Meta(ge=1)]


class _ConfigName(str):
    """A type of its own, so that msgspec calls a hook for each."""

    __slots__ = ()


class Document(_Head, forbid_unknown_fields=True):
    gpu: Raw
    configs: dict[_ConfigName, Raw]
    shapes: list[_Shape]  # type: ignore[valid-type]


def bad_book(where: str, reason: str) -> InputError:
    return InputError("book", f"{where} {reason}")


def read_document(data: bytes) -> Document:
    data = _checked_json(data)
    try:
        version = msgspec.json.decode(data, type=_Head).tilebook_book
    except _BAD_JSON:
        raise InputError("book", "is not a Tilebook book: it has no tilebook_book version") from None
    if version > FORMAT:
        raise InputError("book", f"has format {version}, and this Tilebook reads up to format {FORMAT}; upgrade it")
    too_many, counter = InputError("book", f"has more than {MAX_ENTRIES:,} entries or configs"), itertools.count(1)

    def counted(_type: type, name: str) -> _ConfigName:
        if next(counter) > MAX_ENTRIES:
            raise OverflowError  # msgspec would reword a ValueError
        return _ConfigName(name)

    try:
        document = msgspec.json.decode(data, type=Document, dec_hook=counted)
    except OverflowError:
        raise too_many from None
    except _BAD_JSON as error:
        raise _misfit("the file", error) from error
    shapes: list[Any] = document.shapes
    if sum(bytes(shape.entries).count(b"[") - 1 for shape in shapes if len(shape.entries) > 2) > MAX_ENTRIES:
        raise too_many
    return document


def read_part(where: str, raw: Raw, kind: type[T]) -> T:
    """The GPU's facts, or a config."""
    if len(raw) > _MAX_PART_BYTES:
        raise bad_book(where, f"is over the limit of {_MAX_PART_BYTES >> 10} KiB")
    try:
        return msgspec.json.decode(raw, type=kind)
    except _BAD_JSON as error:
        raise _misfit(where, error) from error


def read_rows(where: str, raw: Raw) -> list[Row]:
    try:
        return msgspec.json.decode(raw, type=list[Row])
    except _BAD_JSON as error:
        if not (place := re.search(r"`\$(\[\d+\])(?:\[(\d)\])?`$", str(error))):
            raise _misfit(where, error) from error
        rule = _ROW_RULES[int(place[2])] if place[2] else "must be [m, revision, config, time_us, baseline_us]"
        raise bad_book(where + place[1], rule) from error


def _checked_json(data: bytes) -> bytes:
    """As UTF-8 without a byte order mark, which is all that msgspec reads."""
    try:
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        msgspec.json.decode(data, type=Raw)
    except _BAD_JSON as error:
        place = re.search(r"\(byte (\d+)\)", str(error))
        # Python's own json module writes these.
        if place and (word := re.compile(rb"NaN|Infinity").match(data, int(place[1]))):
            reason = f"has {word[0].decode()} {place[0]}, which is not a finite number; times are positive numbers"
            raise InputError("book", reason) from error
        raise InputError("book", f"is not JSON: {error}") from error
    return data


def _misfit(where: str, error: Exception) -> InputError:
    """msgspec quotes an unknown field whole, whatever it holds."""
    reason, _, place = str(error).partition(" - at `$")
    return bad_book(repr(place[:80])[1:-1].strip(".`") or where, f"is malformed: {repr(reason[:200])[1:-1]}")

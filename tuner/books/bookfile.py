"""A book as a JSON file: the same bytes for the same content, and one line for each entry.

`docs/reference/files.md` has the format. Published ids are hashes of it, so what a format writes must never change,
and a book is written in the lowest format that can express it.
"""

import functools
import hashlib
import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from operator import itemgetter
from typing import Any

from tilebook.kernels.config import INSTEAD, Config, Fields
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu, gpu_named, register
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.files import MAX_BYTES
from tilebook.tuner.books.keys import OP_NAME, TIMINGS, WORD, foreign_problem, make_problem
from tilebook.tuner.books.layout import (
    FORMAT,
    MIN_ENTRY_BYTES,
    SHAPE_FIELDS,
    Row,
    bad_book,
    read_document,
    read_part,
    read_rows,
)
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import pairs_of, variant_of
from tilebook.tuner.ops import OPS, space_of

_GPU_NAME = re.compile(r"[ -~]{1,100}")
_MAX_NUMBER = (1 << 31) - 1
_MAX_CONFIG_FIELDS = 64
_MAX_CONFIG_TEXT = 200

_Rows = list[tuple[int, Entry]]
"""The entries of one weight shape with their m. Of those with one m, the oldest comes first."""
_Add = Callable[[Problem, Entry], None]

_learnt_from_books: set[Gpu] = set()


@dataclass(frozen=True)
class FrozenBook:
    id: str
    """The hash of the content. Spacing and line ends do not count."""
    gpu: Gpu
    book: Book
    left_out: int = 0
    """Entries that are not in `book`, because they are for a space, dtype, timing or variant of another release."""


def dump_book(book: Book, gpu: Gpu) -> bytes:
    """The book's entries for one GPU type."""
    writer = _Writer(gpu)
    for shape, series in book.shapes():
        if shape.gpu == gpu.name:
            writer.add(shape, [(m, entry) for m, entries in list(series.items()) for entry in reversed(entries)])
    if len(data := writer.data()) > MAX_BYTES:
        raise InputError("book", f"would be over the limit of {MAX_BYTES >> 20} MiB")
    return data


def id_of(dumped: bytes) -> str:
    """The id of what `dump_book` returned."""
    return hashlib.sha256(dumped).hexdigest()[:16]


def parse_book(data: bytes) -> FrozenBook:
    """Checks every key and config: by the op's rules, or for their form alone if this process lacks the op's code.

    A GPU type that this process does not know is registered from the book's facts.
    """
    document = read_document(data)
    gpu, version = checked_gpu(read_part("gpu", document.gpu, dict)), document.tilebook_book

    @functools.cache
    def config_named(name: Any) -> Fields | None:
        where, raw = f"config {name!r:.80}", document.configs.get(name)
        return None if raw is None else _config(where, read_part(where, raw, dict), version)

    writer, book, left_out = _Writer(gpu), Book(), 0
    stored: Any
    for index, stored in enumerate(document.shapes):
        where = f"shapes[{index}]"
        shape = _shape_of(where, stored, gpu, version)
        if shape in writer.shapes:
            raise bad_book(where, "repeats an earlier shape")
        rows = _rows(where, read_rows(f"{where}.entries", stored.entries), config_named)
        if not _take(book.add, where, shape, rows):
            left_out += len(rows)
        writer.add(shape, rows)
    return FrozenBook(id_of(writer.data()), gpu, book, left_out)


def dump_readable(shapes: Iterable[tuple[Problem, _Rows]], gpu: Gpu) -> tuple[bytes, int]:
    """A file of the entries that `parse_book` would not refuse, and their number. Those of one m come oldest first.

    A stored entry can turn illegal, as when a driver corrects the facts of a GPU. It must not cost readers the others.
    """

    def passes(shape: Problem, rows: _Rows) -> bool:
        try:
            _take(lambda _problem, _entry: None, "", shape, rows)
        except InputError:
            return False
        return True

    writer, count = _Writer(gpu), 0
    for shape, rows in shapes:
        if rows and (legal := rows if passes(shape, rows) else [row for row in rows if passes(shape, [row])]):
            writer.add(shape, legal)
            count += len(legal)
    return writer.data(), count


def _own_revisions() -> set[str]:
    return {space.revision for op in OPS.values() for space in op.spaces.values()}


def _take(add: _Add, where: str, shape: Problem, rows: _Rows) -> bool:
    """Checks and adds the entries of one shape. False if they are of another release, and so are left out."""
    # An entry at the revision of a kernel of this release is held to its rules, so a misspelt name is caught.
    if _is_known(shape) or not _own_revisions().isdisjoint(entry.revision for _, entry in rows):
        _add_checked(add, where, shape, rows)
    elif shape.op not in OPS and shape.timing in TIMINGS:
        _add_foreign(add, where, shape, rows)
    else:
        return False
    return True


class _Writer:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._names: dict[int, str] = {}  # by the configs' identities, so the caller keeps them alive
        self._configs: dict[str, bytes] = {}
        self._plain = True
        self.shapes: dict[Problem, bytes] = {}

    def add(self, shape: Problem, rows: _Rows) -> None:
        self._plain = self._plain and not shape.variant and _is_plain(shape.op)
        lines = [_entry_line(m, entry, self._name(entry.config)) for m, entry in sorted(rows, key=itemgetter(0))]
        self.shapes[shape] = _shape_text(shape, lines).encode()

    def _name(self, config: Fields) -> str:
        if id(config) not in self._names:
            name, line = _config_line(config)
            self._names[id(config)], self._configs[name] = name, line.encode()
            self._plain = self._plain and all(map(_is_plain, config.values()))
        return self._names[id(config)]

    def data(self) -> bytes:
        configs = b",\n".join(line for _, line in sorted(self._configs.items()))
        shapes = b",\n".join(text for _, text in sorted(self.shapes.items()))
        head = f'{{"tilebook_book": {1 if self._plain else 2},\n"gpu": {json.dumps(asdict(self._gpu))},\n'
        return b'%b"configs": {\n%b\n},\n"shapes": [\n%b\n]}\n' % (head.encode(), configs, shapes)


def _config_line(config: Fields) -> tuple[str, str]:
    """With its name. That is its hash and not a position, so that a new config changes no other line."""
    text = json.dumps(dict(config), sort_keys=True)
    name = hashlib.sha256(text.encode()).hexdigest()[:12]
    return name, f'"{name}": {text}'


def _shape_text(shape: Problem, lines: list[str]) -> str:
    key = json.dumps({name: value for name, value in shape.given().items() if name in SHAPE_FIELDS})
    return key[:-1] + ', "entries": [\n' + ",\n".join(lines) + "\n]}"


def _entry_line(m: int, entry: Entry, config_name: str) -> str:
    baseline = "null" if entry.baseline_us is None else float(entry.baseline_us)
    return f'[{m},"{entry.revision}","{config_name}",{float(entry.time_us)},{baseline}]'


# What each part adds to a file's bytes, with the comma and line end after it.
def config_bytes(config: Fields) -> int:
    return len(_config_line(config)[1]) + 2


def shape_bytes(shape: Problem) -> int:
    return len(_shape_text(shape, []))


def entry_bytes(m: int, entry: Entry) -> int:
    return max(len(_entry_line(m, entry, "0" * 12)) + 2, MIN_ENTRY_BYTES)


def frame_bytes(gpu: Gpu) -> int:
    return len(_Writer(gpu).data())


def _is_plain(value: object) -> bool:
    return (
        0 <= value <= _MAX_NUMBER if isinstance(value, int) else isinstance(value, str) and bool(WORD.fullmatch(value))
    )


def _plain(where: str, name: str, value: Any) -> Any:
    if _is_plain(value):
        return value
    raise bad_book(where, f"has {name} {value!r:.80}, which is neither a plain word nor a number of 31 bits")


def _scalar(where: str, name: str, value: Any) -> Any:
    match value:
        case None:
            return None
        case int() if -(1 << 63) <= value < 1 << 63:
            return value
        case float() if math.isfinite(value):
            return value + 0.0  # -0.0 equals 0.0, so it must not give another id
        case str() if len(value) <= _MAX_CONFIG_TEXT and value.isprintable():
            return value
    kinds = f"a finite number of 64 bits, true, false, null or {_MAX_CONFIG_TEXT} printable characters at most"
    raise bad_book(where, f"has {name} {value!r:.80}, which is not {kinds}")


def _shape_of(where: str, stored: Any, gpu: Gpu, version: int) -> Problem:
    if version == 1 and stored.variant is not None:
        raise bad_book(where, "must have exactly the fields of format 1, which has no variant")
    op = stored.op if version > 1 and OP_NAME.fullmatch(stored.op) else _plain(where, "op", stored.op)
    try:
        variant = variant_of(**pairs_of(stored.variant or ""))
    except InputError as error:
        raise bad_book(where, f"has an illegal {error}") from error
    others = {
        name: _plain(where, name, getattr(stored, name)) for name in SHAPE_FIELDS if name not in ("op", "variant")
    }
    return Problem(op=op, m=0, gpu=gpu.name, variant=variant, **others)


def checked_gpu(facts: dict[str, Any]) -> Gpu:
    """Registers a type that this process does not know."""
    if {name: type(value) for name, value in facts.items()} != Gpu.__annotations__:
        raise bad_book("gpu", "must have exactly a name, and the whole numbers arch, num_sms and smem_bytes")
    gpu = Gpu(**facts)
    if not _GPU_NAME.fullmatch(gpu.name) or not all(0 < fact < 1 << 24 for fact in list(asdict(gpu).values())[1:]):
        raise bad_book("gpu", "must have a printable name, and an arch, num_sms and smem_bytes above 0")
    try:
        known = gpu_named(gpu.name)
    except InputError:
        known = None
    if known and known.name != gpu.name:
        raise bad_book("gpu", f"must be spelt {known.name!r}, not {gpu.name!r}")
    # A book never overrules the list or a driver, but a corrected book overrules a wrong one.
    if known is None or known in _learnt_from_books:
        register(gpu)
        _learnt_from_books.add(gpu)
    return gpu


def checked_config(fields: Fields) -> Fields:
    """Raises `InputError` for a config that no book could hold."""
    try:
        return _config("", fields, FORMAT)
    except InputError as error:
        raise InputError("config", error.reason.lstrip()) from None


def _config(where: str, fields: object, version: int) -> Fields:
    if not isinstance(fields, dict) or len(fields) > _MAX_CONFIG_FIELDS:
        raise bad_book(where, f"must be an object of at most {_MAX_CONFIG_FIELDS} fields")
    checked = _plain if version == 1 else _scalar
    return {_plain(where, "a field", field): checked(where, field, value) for field, value in fields.items()}


def _rows(where: str, entries: list[Row], config_named: Callable[[str], Fields | None]) -> _Rows:
    """Empties `entries` as it goes, so that a large shape is not held twice."""
    if not entries:
        raise bad_book(where, "has no entries")
    rows: _Rows = []
    seen: defaultdict[str, set[int]] = defaultdict(set)
    entries.reverse()
    while entries:
        row = entries.pop()
        if (config := config_named(row.config)) is None:
            raise bad_book(f"{where}.entries[{len(rows)}]", "names a config that the book does not have")
        if row.m in seen[row.revision]:
            raise bad_book(f"{where}.entries[{len(rows)}]", "repeats the m and revision of an earlier entry")
        seen[row.revision].add(row.m)
        rows.append((row.m, Entry(sys.intern(row.revision), config, row.time_us, row.baseline_us)))
    return rows


def _is_known(shape: Problem) -> bool:
    op = OPS.get(shape.op)
    if op is None or pairs_of(shape.variant).keys() != op.variant.keys():
        return False
    return shape.space in op.spaces and shape.dtype in op.dtypes and shape.timing in TIMINGS


def _add_foreign(add: _Add, where: str, shape: Problem, rows: _Rows) -> None:
    try:
        foreign_problem(shape._replace(m=1)._asdict())
    except InputError as error:
        raise bad_book(where, f"({shape.op}) has an illegal {error}") from error
    for m, entry in rows:
        add(shape._replace(m=m), entry)


def _add_checked(add: _Add, where: str, shape: Problem, rows: _Rows) -> None:
    problem = shape._replace(m=rows[0][0])
    try:
        checked = make_problem(**problem._asdict())
        if checked.variant != problem.variant:
            raise InputError("variant", f"must be spelt {checked.variant}")
        if checked != problem:
            raise InputError("num_sms", f"{shape.op} takes no SM limit, so it must be the GPU's SM count")
        space, check = space_of(problem), OPS[shape.op].check
        revision = space.revision
        built: dict[int, Config] = {}
        for m, entry in rows:
            check(problem := shape._replace(m=m))
            # Another revision has other rules. `resolve` applies this one's before such a config is used here.
            if entry.revision == revision:
                if id(entry.config) not in built:
                    built[id(entry.config)] = space.config_type.from_fields(entry.config)
                    _check_instead(entry.config, OPS[shape.op].alternative)
                if reason := space.fault(built[id(entry.config)], problem):
                    raise InputError("config", reason)
            add(problem, entry)
    except InputError as error:
        raise bad_book(where, f"({problem}) has an illegal {error}") from error


def _check_instead(config: Fields, alternative: str) -> None:
    """Any text, even "no", would hand the layer to the alternative. Of an op that has none, the field is not read."""
    if alternative and (named := config.get(INSTEAD, "")) not in ("", alternative):
        raise InputError("config", f"{INSTEAD} must be {alternative!r} or empty, not {named!r}")

"""A book as a JSON file: the same bytes for the same content, and one line for each entry.

`docs/books.md` describes the format. Published ids are hashes of it, so what a format writes must never change,
and a book is written in the lowest format that can express it.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from tilebook.kernels.config import Config, Fields
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu, gpu_named, register
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import MAX_M, OP_NAME, TIMINGS, WORD, foreign_problem, make_problem
from tilebook.tuner.books.problem import FIELDS, Problem
from tilebook.tuner.books.variants import pairs_of, variant_of
from tilebook.tuner.ops import OPS, space_of

FORMAT = 2
"""The highest that this release reads. It added variants, longer names of ops, and any scalar in a config."""

_SHAPE_FIELDS = {name: field.type for name, field in FIELDS.items() if name not in ("m", "gpu")}
_GPU_NAME = re.compile(r"[ -~]{1,100}")
_MAX_NUMBER = (1 << 31) - 1
_MAX_CONFIG_FIELDS = 64
_MAX_CONFIG_TEXT = 200
_MAX_TIME_US = 1e12

_Families = dict[Problem, list[tuple[int, Entry]]]
"""The entries of each weight shape with their m. Of those with one m, the oldest comes first."""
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
    families: _Families = {}
    for problem, entry in book:
        if problem.gpu == gpu.name:
            families.setdefault(problem.family, []).append((problem.m, entry))
    return _render(gpu, families)


def id_of(dumped: bytes) -> str:
    """The id of what `dump_book` returned."""
    return hashlib.sha256(dumped).hexdigest()[:16]


def parse_book(data: bytes) -> FrozenBook:
    """Checks every key and config: by the op's rules, or for their form alone if this process lacks the op's code.

    A GPU type that this process does not know is registered from the book's facts.
    """
    document = _document(data)
    gpu, version = checked_gpu(document["gpu"]), document["tilebook_book"]
    configs = {name: _config(name, fields, version) for name, fields in document["configs"].items()}
    families: _Families = {}
    book, left_out = Book(), 0
    for index, shape in enumerate(document["shapes"]):
        where = f"shapes[{index}]"
        family = _family(where, shape, gpu, version)
        if family in families:
            raise _fault(where, "repeats an earlier shape")
        families[family] = rows = _rows(where, shape["entries"], configs)
        if not _take(book.add, where, family, rows):
            left_out += len(rows)
    return FrozenBook(id_of(_render(gpu, families)), gpu, book, left_out)


def dump_readable(families: Iterable[tuple[Problem, list[tuple[int, Entry]]]], gpu: Gpu) -> tuple[bytes, int]:
    """A file of the entries that `parse_book` would not refuse, and their number. Those of one m come oldest first.

    A stored entry can turn illegal, as when a driver corrects the facts of a GPU. It must not cost readers the others.
    """

    def passes(family: Problem, rows: list[tuple[int, Entry]]) -> bool:
        try:
            _take(lambda _problem, _entry: None, "", family, rows)
        except InputError:
            return False
        return True

    kept: _Families = {}
    for family, rows in families:
        if rows and (legal := rows if passes(family, rows) else [row for row in rows if passes(family, [row])]):
            kept[family] = legal
    return _render(gpu, kept), sum(map(len, kept.values()))


def _own_revisions() -> set[str]:
    return {space.revision for op in OPS.values() for space in op.spaces.values()}


def _take(add: _Add, where: str, family: Problem, rows: list[tuple[int, Entry]]) -> bool:
    """Checks and adds the entries of one shape. False if they are of another release, and so are left out."""
    # An entry at the revision of a kernel of this release is held to its rules, so a misspelt name is caught.
    if _is_known(family) or not _own_revisions().isdisjoint(entry.revision for _, entry in rows):
        _add_checked(add, where, family, rows)
    elif family.op not in OPS and family.timing in TIMINGS:
        _add_foreign(add, where, family, rows)
    else:
        return False
    return True


def _render(gpu: Gpu, families: _Families) -> bytes:
    # A config is named by its hash, not by a position, so that a new one changes no other line.
    names: dict[int, str] = {}
    texts: dict[str, str] = {}
    shapes, plain = [], all(map(_has_plain_key, families))
    for family, rows in sorted(families.items()):
        lines = []
        for m, (revision, config, time_us, baseline_us) in sorted(rows, key=lambda row: row[0]):
            if id(config) not in names:
                text = json.dumps(dict(config), sort_keys=True)
                names[id(config)] = name = hashlib.sha256(text.encode()).hexdigest()[:12]
                texts[name] = text
                plain = plain and all(map(_is_plain, config.values()))
            baseline = "null" if baseline_us is None else float(baseline_us)
            lines.append(f'[{m},"{revision}","{names[id(config)]}",{float(time_us)},{baseline}]')
        key = json.dumps({name: value for name, value in family.given().items() if name in _SHAPE_FIELDS})
        shapes.append(f'{key[:-1]}, "entries": [{_lines(lines)}]}}')
    configs = _lines(f'"{name}": {text}' for name, text in sorted(texts.items()))
    head = f'{{"tilebook_book": {1 if plain else 2},\n"gpu": {json.dumps(asdict(gpu))},\n'
    return f'{head}"configs": {{{configs}}},\n"shapes": [{_lines(shapes)}]}}\n'.encode()


def _lines(items: Iterable[str]) -> str:
    return "\n" + ",\n".join(items) + "\n"


def _fault(where: str, reason: str) -> InputError:
    return InputError("book", f"{where} {reason}")


def _document(data: bytes) -> dict[str, Any]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError("book", f"is not JSON: {error}") from error
    version = document.get("tilebook_book") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError("book", "is not a Tilebook book: it has no tilebook_book version")
    if version > FORMAT:
        raise InputError("book", f"has format {version}, and this Tilebook reads up to format {FORMAT}; upgrade it")
    _check_object("the file", document, {"tilebook_book": int, "gpu": dict, "configs": dict, "shapes": list})
    return dict(document)


def _check_object(where: str, value: object, types: Mapping[str, type]) -> None:
    if not isinstance(value, dict) or value.keys() != types.keys():
        raise _fault(where, f"must be an object with exactly the fields {', '.join(types)}")
    for name, kind in types.items():
        if type(value[name]) is not kind:
            raise _fault(where, f"must have {name} of type {kind.__name__}")


def _is_plain(value: object) -> bool:
    return (
        0 <= value <= _MAX_NUMBER if isinstance(value, int) else isinstance(value, str) and bool(WORD.fullmatch(value))
    )


def _has_plain_key(problem: Problem) -> bool:
    return not problem.variant and _is_plain(problem.op)


def _plain(where: str, name: str, value: Any) -> Any:
    if _is_plain(value):
        return value
    raise _fault(where, f"has {name} {value!r:.80}, which is neither a plain word nor a number of 31 bits")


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
    raise _fault(where, f"has {name} {value!r:.80}, which is not {kinds}")


def _family(where: str, shape: Any, gpu: Gpu, version: int) -> Problem:
    types = _SHAPE_FIELDS | {"entries": list}
    if version == 1 or not (isinstance(shape, dict) and "variant" in shape):
        del types["variant"]
    _check_object(where, shape, types)
    op = shape["op"] if version > 1 and OP_NAME.fullmatch(shape["op"]) else _plain(where, "op", shape["op"])
    try:
        variant = variant_of(**pairs_of(shape.get("variant", "")))
    except InputError as error:
        raise _fault(where, f"has an illegal {error}") from error
    others = {name: _plain(where, name, shape[name]) for name in _SHAPE_FIELDS if name not in ("op", "variant")}
    return Problem(op=op, m=0, gpu=gpu.name, variant=variant, **others)


def checked_gpu(facts: dict[str, Any]) -> Gpu:
    """Registers a type that this process does not know."""
    _check_object("gpu", facts, Gpu.__annotations__)
    gpu = Gpu(**facts)
    if not _GPU_NAME.fullmatch(gpu.name) or not all(0 < fact < 1 << 24 for fact in list(asdict(gpu).values())[1:]):
        raise _fault("gpu", "must have a printable name, and an arch, num_sms and smem_bytes above 0")
    try:
        known = gpu_named(gpu.name)
    except InputError:
        known = None
    if known and known.name != gpu.name:
        raise _fault("gpu", f"must be spelt {known.name!r}, not {gpu.name!r}")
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
        raise InputError("config", error.reason.removeprefix("config '' ")) from None


def _config(name: str, fields: object, version: int) -> Fields:
    where = f"config {name!r:.80}"
    if not isinstance(fields, dict) or len(fields) > _MAX_CONFIG_FIELDS:
        raise _fault(where, f"must be an object of at most {_MAX_CONFIG_FIELDS} fields")
    checked = _plain if version == 1 else _scalar
    return {_plain(where, "a field", field): checked(where, field, value) for field, value in fields.items()}


def _rows(where: str, entries: list[Any], configs: Mapping[str, Fields]) -> list[tuple[int, Entry]]:
    rows: dict[tuple[int, str], tuple[int, Entry]] = {}
    for index, row in enumerate(entries):
        try:
            m, entry = _row(row, configs)
            if (m, entry.revision) in rows:
                raise ValueError("repeats the m and revision of an earlier entry")
        except ValueError as error:
            raise _fault(f"{where}.entries[{index}]", str(error)) from error
        rows[m, entry.revision] = m, entry
    if not rows:
        raise _fault(where, "has no entries")
    return list(rows.values())


def _row(row: object, configs: Mapping[str, Fields]) -> tuple[int, Entry]:
    if not isinstance(row, list) or len(row) != 5:
        raise ValueError("must be [m, revision, config, time_us, baseline_us]")
    m, revision, name, time_us, baseline_us = row
    if type(m) is not int or not 1 <= m <= MAX_M:
        raise ValueError(f"must have an m from 1 to {MAX_M:,}")
    if type(revision) is not str or not WORD.fullmatch(revision):
        raise ValueError("must have a revision that is a plain word")
    if type(name) is not str or name not in configs:
        raise ValueError("names a config that the book does not have")
    return m, Entry(revision, configs[name], _time(time_us), None if baseline_us is None else _time(baseline_us))


def _time(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < _MAX_TIME_US:
        raise ValueError("must have times that are positive numbers of microseconds")
    return float(value)


def _is_known(family: Problem) -> bool:
    op = OPS.get(family.op)
    if op is None or pairs_of(family.variant).keys() != op.variant.keys():
        return False
    return family.space in op.spaces and family.dtype in op.dtypes and family.timing in TIMINGS


def _add_foreign(add: _Add, where: str, family: Problem, rows: list[tuple[int, Entry]]) -> None:
    try:
        foreign_problem(family._replace(m=1)._asdict())
    except InputError as error:
        raise _fault(where, f"({family.op}) has an illegal {error}") from error
    for m, entry in rows:
        add(family._replace(m=m), entry)


def _add_checked(add: _Add, where: str, family: Problem, rows: list[tuple[int, Entry]]) -> None:
    problem = family._replace(m=rows[0][0])
    try:
        checked = make_problem(**problem._asdict())
        if checked.variant != problem.variant:
            raise InputError("variant", f"must be spelt {checked.variant}")
        if checked != problem:
            raise InputError("num_sms", f"{family.op} ignores a cap, so it must be the GPU's own count")
        space, check = space_of(problem), OPS[family.op].check
        revision = space.revision
        built: dict[int, Config] = {}
        for m, entry in rows:
            check(problem := family._replace(m=m))
            # Another revision has other rules. `resolve` applies this one's before such a config is used here.
            if entry.revision == revision:
                if id(entry.config) not in built:
                    built[id(entry.config)] = space.config_type.from_fields(entry.config)
                if reason := space.fault(built[id(entry.config)], problem):
                    raise InputError("config", reason)
            add(problem, entry)
    except InputError as error:
        raise _fault(where, f"({problem}) has an illegal {error}") from error

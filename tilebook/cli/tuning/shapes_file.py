"""Reads the CSV of `tune --shapes`, as people type it and as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice, takewhile
from pathlib import Path

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.problem import FIELDS, SIZES
from tilebook.tuner.jobs.request import MAX_JOB_PROBLEMS

_MAX_BYTES = 8 << 20  # 160 for each row of the largest job
_MAX_LINES = 1 << 20  # of a spreadsheet, which may save all its empty rows
_MAX_TITLE_ROWS = 1000
_MAX_COLUMNS = 256
_DELIMITERS = ",;\t"
# A comment needs its space, because spreadsheets write errors as #N/A and #REF!. The others are Markdown's fences.
_NO_ROW = re.compile(r"#(\s|$)|```|~~~")
_TOTAL = re.compile(r"(.* )?(sub-?)?totals?(:| .*)?|(sum|summe|gesamt|average|合计|总计|合計):?", re.IGNORECASE)
# A spreadsheet may add decimal zeros. Three of them could also be thousands, as in 4.000, so those are refused.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:[.,]0{1,2})?")


@dataclass(frozen=True)
class ShapesFile:
    path: Path
    shapes: list[dict[str, int | str]]
    lines: list[int]
    ignored: list[str]
    """The columns that are no field of a key."""
    totals: list[int]
    """The lines that are labelled as totals, and so are no shapes."""

    def locate(self, error: InputError) -> InputError:
        """Rewrites an error about a field such as `shapes[3].k` to name the file's line."""
        if match := re.fullmatch(r"shapes\[(\d+)\]\.(.+)", error.field):
            return _error(self.path, self.lines[int(match[1])], f"{match[2]}: {error.reason}")
        return error


def read_shapes(path: Path) -> ShapesFile:
    text = _text_of(path)
    for delimiter in _DELIMITERS:
        rows = _rows(path, text, delimiter)
        # Whatever stands above the header is a title.
        for line, cells in islice(rows, _MAX_TITLE_ROWS):
            names = [cell.lower().replace(" ", "_").replace("-", "_") for cell in cells[:_MAX_COLUMNS]]
            if "n" in names and {"m", "k", "op"} & set(names):
                if any(cells[_MAX_COLUMNS:]):
                    raise _error(path, line, f"the header may have {_MAX_COLUMNS} columns at most")
                _check_header(path, line, names)
                return _read_rows(path, line, names, rows)
    raise _error(path, 1, "there is no header that names the columns m, n and k, with commas, semicolons or tabs")


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES or max(data.count(b"\n"), data.count(b"\r")) > _MAX_LINES:
        limits = f"{_MAX_BYTES >> 20} MiB or {_MAX_LINES:,} lines"
        raise InputError(str(path), f"is over the limit of {limits}; a job may hold {MAX_JOB_PROBLEMS:,} problems")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(str(path), "is not UTF-8 text; save it as 'CSV UTF-8'") from error


def _read_rows(path: Path, header: int, names: list[str], rows: Iterator[tuple[int, list[str]]]) -> ShapesFile:
    ignored = [name for name in dict.fromkeys(names) if name and name not in FIELDS]
    file = ShapesFile(path, shapes=[], lines=[], ignored=ignored, totals=[])
    for count, (line, cells) in enumerate(rows):
        if count == MAX_JOB_PROBLEMS:
            raise _error(path, line, f"there are more rows than the {MAX_JOB_PROBLEMS:,} problems that a job may hold")
        if _TOTAL.fullmatch(next(filter(None, cells))[:80]):
            file.totals.append(line)
        else:
            file.shapes.append(_shape(path, line, names, cells))
            file.lines.append(line)
    if not file.shapes:
        raise _error(path, header, "no shapes follow the header")
    if _ends_in_sums(file.shapes):
        reason = "its sizes are the sums of those above; delete it if it is a total, and move it up if it is a shape"
        raise _error(path, file.lines[-1], reason)
    return file


def _ends_in_sums(shapes: list[dict[str, int | str]]) -> bool:
    """Finds a total that has no label, or one in any language."""
    *above, last = shapes
    sizes = {name: last[name] for name in ("m", "n", "k") if name in last}
    # The squares of 1024, 2048 and 3072 are a sweep.
    if len(above) < 2 or len(sizes) < 2 or (len(above) == 2 and len(set(sizes.values())) == 1):
        return False
    return all(size == sum(int(shape.get(name, 0)) for shape in above) for name, size in sizes.items())


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are neither blank nor comments, with their line numbers."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _NO_ROW.match(cells[0]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise _error(path, reader.line_num, str(error)) from error


def _check_header(path: Path, line: int, names: list[str]) -> None:
    for name in filter(None, names):
        # Ignoring a misspelt column would tune other keys than the user meant.
        if name not in FIELDS and (meant := _field_meant(name, names)):
            raise _error(
                path, line, f"the column {name[:80]!r} looks like a misspelling of {meant}: correct it or rename it"
            )
        if name in FIELDS and names.count(name) > 1:
            raise _error(path, line, f"the column {name} appears twice")


def _field_meant(name: str, names: list[str]) -> str | None:
    """The field that the header lacks, and that this name misspells or has among its words, as `num_groups` has."""
    for field in FIELDS:
        stem = field.removeprefix("num_").removesuffix("s")
        among_words = any(word.removesuffix("s") == stem for word in re.split(r"[\W_]+", name))
        if field not in names and field not in SIZES and (among_words or get_close_matches(name, [field], cutoff=0.8)):
            return field
    return None


def _shape(path: Path, line: int, names: list[str], cells: list[str]) -> dict[str, int | str]:
    shape: dict[str, int | str] = {}
    for index, cell in enumerate(_with_whole_variant(names, cells)):
        if not cell:
            continue
        name = names[index] if index < len(names) else ""
        if not name:
            raise _error(path, line, f"{cell[:80]!r} is in column {index + 1}, which has no header")
        if name not in FIELDS:
            continue
        if FIELDS[name].type is str:
            shape[name] = cell.lower()
        elif number := _WHOLE_NUMBER.fullmatch(cell):
            shape[name] = int(number[1])
        else:
            raise _error(path, line, f"{name}: must be a whole number in plain digits, not {cell[:80]!r}")
    return shape


def _with_whole_variant(names: list[str], cells: list[str]) -> list[str]:
    """A variant that was typed without quotes is split at its commas. No other field has an equals sign."""
    if "variant" not in names:
        return cells
    at = names.index("variant")
    pairs = list(takewhile(lambda cell: "=" in cell, cells[at:]))
    # A further column may hold such a pair too, but then the row is no longer than the header.
    if any(name and name not in FIELDS for name in names[at:]):
        pairs = pairs[: 1 + max(0, len(cells) - len(names))]
    return [*cells[:at], ",".join(pairs), *cells[at + len(pairs) :]] if pairs else cells


def _error(path: Path, line: int, reason: str) -> InputError:
    return InputError(f"{path}, line {line}", reason)

"""A book seen by weight shape: which shapes it has, the times of each against m, and the candidates behind those."""

import functools
import heapq
import math
import re
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from tilebook.kernels.config import kernel_fields
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.service.db import origins
from tilebook.service.db.tables import result_trials, results
from tilebook.service.web.dashboard.floors import floor_us, peaks_for
from tilebook.service.web.dashboard.model_subjects import shape_of
from tilebook.service.web.dashboard.schemas import (
    Candidate,
    Candidates,
    Curve,
    Point,
    ShapesQuery,
    TunedShape,
    TunedShapes,
)
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import gpu_of
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import mean_gain
from tilebook.tuner.books.review import own_revision, shown_entries
from tilebook.tuner.books.shipped import shipped_books
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.formats import LINEAR_OPS

QUANTIZER_OF = {ops.gemm: ops.quantize for ops in LINEAR_OPS.values()}
"""The GEMMs whose chained time includes a quantizer of all their rows."""
_BY = re.compile(r"(?<=\d)\s*[x*\N{MULTIPLICATION SIGN}]\s*(?=\d)")
_COUNTED = re.compile(r"(?<=\d)\s+(?=sms?\b|groups?\b)")  # "132 SMs" is one word


@functools.cache
def shipped_book() -> Book:
    """Those of all GPU types as one."""
    book = Book()
    book.extend(entry for frozen in shipped_books() for entry in frozen.book)
    return book


def shipped_gpu(name: str | None) -> Gpu:
    """By default the service's type if it has a shipped book, and else the first that has."""
    gpus, wanted = {frozen.gpu.name: frozen.gpu for frozen in shipped_books()}, gpu_of(name).name
    if name and wanted not in gpus:
        raise InputError("gpu", f"{wanted} has no shipped book, only {' and '.join(gpus)}")
    return gpus.get(wanted) or next(iter(gpus.values()))


def tuned_shapes(book: Book, query: ShapesQuery, layer_names: Mapping[tuple[Any, ...], set[str]]) -> TunedShapes:
    words = [word.strip(",\N{MIDDLE DOT}") for word in _COUNTED.sub("", _BY.sub("x", query.search.lower())).split()]
    # A number in the middle of another would match too much, but `norm` is the end of `rmsnorm`.
    patterns = [re.compile(r"(?<!\d)" * word[0].isdigit() + re.escape(word)) for word in words if word]
    gpu = query.gpu and gpu_named(query.gpu).name
    # A newer release on the same database may store spaces that this one cannot show.
    known = [each for each in book.shapes() if each[0].op not in OPS or each[0].space in OPS[each[0].op].spaces]
    all_sms = dict(sorted({(family.gpu, family.num_sms) for family, _ in known}))

    def names_of(family: Problem) -> set[str]:
        return layer_names.get(shape_of(family._asdict()), set())

    def misses_op(family: Problem) -> bool:
        """`attention` should open that op, and not `post_attention_layernorm`."""
        return not any(word in family.op.split("_") for word in words)

    matching = [
        (misses_op(family), family.num_sms < all_sms[family.gpu], -len(series), not _has_wave_rule(family), family)
        for family, series in known
        if (not gpu or family.gpu == gpu) and all(each.search(_text_of(family, names_of(family))) for each in patterns)
    ]
    page = heapq.nsmallest(query.offset + query.limit, matching)[query.offset :]
    shapes = [_summary(book, family, names_of(family)) for *_, family in page]
    return TunedShapes(shapes=shapes, total=len(matching), gpus=list(all_sms), gpu=gpu or None)


def curve(book: Book, family: Problem) -> Curve:
    revision, peaks = own_revision(family), peaks_for(family._replace(m=1))
    points = [
        Point(
            m=m,
            time_us=entry.time_us,
            baseline_us=entry.baseline_us,
            floor_us=floor_us(family._replace(m=m), peaks) if peaks else None,
            config=dict(entry.config),
            revision=entry.revision,
            stale=revision not in (None, entry.revision),
        )
        for m, entry in sorted(shown_entries(family, book.series(family)).items())
    ]
    return Curve(
        **family._asdict(),
        baseline="wave rule" if _has_wave_rule(family) and family.space != "triton" else "untuned default",
        includes_quantizer=family.op in QUANTIZER_OF and family.chained,
        peaks=peaks,
        points=points,
    )


def _has_wave_rule(family: Problem) -> bool:
    return family.op in OPS and OPS[family.op].waves is not None


def _text_of(family: Problem, layers: set[str]) -> str:
    counts = (
        family.k and f"{family.n}x{family.k}",
        f"{family.num_sms}sms",
        family.groups > 1 and f"{family.groups}groups",
    )
    return " ".join(str(value) for value in (*family, *counts, *layers) if value).lower()


def _summary(book: Book, family: Problem, layers: set[str]) -> TunedShape:
    entries = shown_entries(family, book.series(family)).values()
    gain = mean_gain((entry.time_us, entry.baseline_us) for entry in entries)
    names = sorted({name.rpartition("*.")[2] for name in layers})
    return TunedShape(**family._asdict(), points=len(entries), gain=gain, layers=names)


def candidates_of(connection: sa.Connection, problem: Problem, revision: str | None) -> Candidates | None:
    """Those of the problem's newest result at the revision, or None. They are too many to keep in memory."""
    space, key = space_of(problem) if problem.op in OPS else None, problem._asdict()
    if wanted := revision or (space and space.revision):
        key["revision"] = wanted
    query = (
        sa.select(results, result_trials.c.trials)
        .outerjoin_from(results, result_trials)
        .where(origins.counts(), *(results.c[name] == value for name, value in key.items()))
        .order_by(results.c.id.desc())
        .limit(1)
    )
    if (row := connection.execute(query).first()) is None:
        return None
    baseline = space and space.describe(space.baseline(problem), problem)
    trials = sorted(row.trials or (), key=lambda trial: trial.get("time_us") or math.inf)
    return Candidates(
        candidates=[
            Candidate(
                **trial, chosen=trial["config"] == row.config, baseline=kernel_fields(trial["config"]) == baseline
            )
            for trial in trials
        ],
        compiler=row.compiler,
        driver=row.driver,
        created_at=row.created_at,
    )

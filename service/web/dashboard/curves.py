"""A book seen by weight shape: which shapes it has, and the times of each against m."""

import heapq

from tilebook.kernels.gemm.kinds import Kind
from tilebook.service.web.dashboard.floors import floor_us, peaks_for
from tilebook.service.web.dashboard.schemas import Curve, Point, TunedShape, TunedShapes
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import mean_gain
from tilebook.tuner.books.review.contents import own_revision, shown_entries
from tilebook.tuner.ops import OPS

_BETWEEN_PARTS = str.maketrans(".:,", "   ")  # of a qualified name, and of a variant


def tuned_shapes(book: Book, search: str, limit: int) -> TunedShapes:
    beginnings = [f" {word}" for word in search.lower().split()]
    # A newer release on the same database may store spaces that this one cannot show.
    matching = [
        (-len(series), not _has_wave_rule(family), family)
        for family, series in book.families()
        if (family.op not in OPS or family.space in OPS[family.op].spaces) and _has_all(family, beginnings)
    ]
    shapes = [_summary(book, family) for *_, family in heapq.nsmallest(limit, matching)]
    return TunedShapes(shapes=shapes, total=len(matching))


def curve(book: Book, family: Problem) -> Curve:
    revision, peaks = own_revision(family), peaks_for(family._replace(m=1))
    points = [
        Point(
            m=m,
            time_us=entry.time_us,
            baseline_us=entry.baseline_us,
            floor_us=floor_us(family._replace(m=m), peaks) if peaks else None,
            revision=entry.revision,
            stale=revision not in (None, entry.revision),
        )
        for m, entry in sorted(shown_entries(family, book.series(family)).items())
    ]
    return Curve(
        **family._asdict(),
        baseline="wave rule" if _has_wave_rule(family) and family.space != "triton" else "untuned default",
        includes_quantizer=family.op == Kind.DENSE.op and family.chained,
        peaks=peaks,
        points=points,
    )


def _has_wave_rule(family: Problem) -> bool:
    return family.op in OPS and OPS[family.op].waves is not None


def _has_all(family: Problem, beginnings: list[str]) -> bool:
    if not beginnings:
        return True
    text = "".join(f" {value}" for value in family if value).lower()
    texts = text, text.translate(_BETWEEN_PARTS), text.translate(_BETWEEN_PARTS).replace("_", " ")
    return all(any(beginning in each for each in texts) for beginning in beginnings)


def _summary(book: Book, family: Problem) -> TunedShape:
    entries = shown_entries(family, book.series(family)).values()
    gain = mean_gain((entry.time_us, entry.baseline_us) for entry in entries)
    return TunedShape(**family._asdict(), points=len(entries), gain=gain)
